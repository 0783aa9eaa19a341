project:
  type: website
  output-dir: _docs

format:
  html:
    theme: [cosmo, theme.scss]
    toc: true
    html-math-method: mathml
    highlight-style: github
    grid:
      body-width: 900px
      sidebar-width: 250px
      margin-width: 190px

website:
  title: stagedgpt
  page-navigation: true
  bread-crumbs: false
  search: true
  page-footer: "An independent replication of Shintani (2026), arXiv:2603.26828. Apache-2.0."
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - section: Start here
        contents:
          - text: Overview
            href: index.ipynb
          - 12_tutorial.ipynb
          - 12a_choices.ipynb
      - section: Data
        contents: [00_addition.ipynb, 00a_suites.ipynb, 00b_splits.ipynb, 00c_packs.ipynb, 00d_metrics.ipynb]
      - section: Model
        contents: [01_positions.ipynb, 01a_model.ipynb, 01b_decoding.ipynb, 01c_probes.ipynb]
      - section: Training
        contents:
          - 00e_recipes.ipynb
          - 02_training.ipynb
          - 02e4_study.ipynb
          - 02e5_running.ipynb
          - 02f_pages.ipynb
          - section: Going fast
            contents:
              - 11a1_speed.ipynb
              - 02c0_backends.ipynb
              - 02b0_lanes.ipynb
              - 02b1_cpu_layers.ipynb
              - 02b_cpu_kernel.ipynb
              - 02a_stacked.ipynb
              - 02e1_workers.ipynb
              - 11a_bench.ipynb
      - section: The four stages
        contents:
          - 02g_split_study.ipynb
          - 03_layout_barrier.ipynb
          - 04_carry_probe.ipynb
          - 05_recomposition.ipynb
          - 05a_bridge.ipynb
          - 06_tens_residual.ipynb
      - section: Verdicts and controls
        contents:
          - 07_claims.ipynb
          - 06b_paper_claims.ipynb
          - 06a_verdict_rules.ipynb
          - 08_controls.ipynb
          - 08b_tens_sign.ipynb
          - 08c_coverage.ipynb
          - 08d_flag_causal.ipynb
          - 08e_in_time.ipynb
          - 08a_sensitivity.ipynb
      - section: Diagnose your model
        contents:
          - 09d_diagnose_your_model.ipynb
          - 09b_rungs.ipynb
          - 09a_answer_files.ipynb
          - 09a0_answer_columns.ipynb
          - 09_answers.ipynb
          - 09c2_language_models.ipynb
      - section: Beyond the paper
        contents:
          - 10_crossing.ipynb
          - 09e_schemes.ipynb
          - 09f_long_sums.ipynb
          - 10a_your_idea.ipynb
          - 10c_look_inside.ipynb
          - 10b_model_files.ipynb
      - section: Reference
        contents:
          - 12c_interface.ipynb
          - 11b_cli.ipynb
          - 11_report.ipynb
          - 02e3_results.ipynb
          - 09c1_diagnosing.ipynb
          - 09c0_diagnosis.ipynb
          - 02d_statistics.ipynb
          - 02c_runs.ipynb
          - 000_errors.ipynb
          - 12b_contributing.ipynb
          - section: Internals
            contents:
              - 000a_files.ipynb
              - 000b_streams.ipynb
              - 00b1_fingerprints.ipynb
              - 00f_exhibits.ipynb
              - 00g_web_page.ipynb
              - 01a0_frames.ipynb
              - 02e0_jobs.ipynb
              - 02e2_schedule.ipynb
              - 02f0_tables.ipynb
              - 02f_figures.ipynb
              - 06c_judging.ipynb
              - 07a_interventions.ipynb
              - 09a1_asking.ipynb
              - 11a2_commands.ipynb
