project:
  type: website
  output-dir: _docs
  resources: [playground/*, site/*]
  post-render: ../tools/search_index.py

format:
  html:
    theme: [cosmo, theme.scss]
    toc: true
    html-math-method: mathml
    highlight-style: github
    include-after-body:
      - text: <script src="/site/search.js"></script><script src="/site/tables.js"></script>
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
      - text: Overview
        href: index.ipynb
      - guides/tutorial.ipynb
      - section: The method
        contents: [00_data.ipynb, 01_model.ipynb, 02_training.ipynb, 02g_split_study.ipynb]
      - section: The four stages
        contents:
          - 03_layout_barrier.ipynb
          - 04_carry_probe.ipynb
          - 05_recomposition.ipynb
          - 05a_bridge.ipynb
          - 06_tens_residual.ipynb
      - section: How far it holds
        contents:
          - 07_claims.ipynb
          - 08_controls.ipynb
          - 09_explanations.ipynb
          - 10_other_models.ipynb
          - 11_other_operations.ipynb
          - 12_our_guesses.ipynb
      - section: Beyond the paper
        contents:
          - 13_diagnose.ipynb
          - 14_fifth_stage.ipynb
          - 15_proof.ipynb
          - 16_multiplication.ipynb
          - 17_position_schemes.ipynb
      - section: Guides
        contents:
          - guides/playground.ipynb
          - guides/glossary.ipynb
          - guides/your_task.ipynb
          - guides/your_idea.ipynb
          - guides/your_network.ipynb
          - guides/your_operation.ipynb
          - guides/how_a_run_happens.ipynb
          - guides/choices.ipynb
          - guides/interface.ipynb
          - guides/speed.ipynb
          - guides/contributing.ipynb
      - section: The library
        contents:
          - section: Commands
            contents:
              - lib/cli.ipynb
              - lib/commands/train.ipynb
              - lib/commands/runs.ipynb
              - lib/commands/diagnosis.ipynb
              - lib/report.ipynb
              - lib/bench.ipynb
              - lib/chapters.ipynb
              - lib/pages.ipynb
          - section: Foundations
            contents:
              - lib/core.ipynb
              - lib/operations.ipynb
              - lib/networks.ipynb
          - section: Judging results
            contents:
              - lib/verdicts.ipynb
              - lib/seed_sets.ipynb
              - lib/stages/mistakes.ipynb
              - lib/beyond/outcomes.ipynb
          - section: Runs
            contents:
              - lib/runs/study.ipynb
              - lib/runs/variations.ipynb
              - lib/runs/checks.ipynb
              - lib/runs/design.ipynb
              - lib/runs/execute.ipynb
              - lib/workers.ipynb
              - lib/runs/measures.ipynb
              - lib/runs/running.ipynb
          - section: Results
            contents:
              - lib/runs/loading.ipynb
              - lib/runs/results.ipynb
              - lib/runs/stats.ipynb
              - lib/runs/origins.ipynb
              - lib/runs/model_files.ipynb
          - section: The store
            contents:
              - lib/runs/identity.ipynb
              - lib/runs/store.ipynb
              - lib/runs/catalogue.ipynb
              - lib/runs/housekeeping.ipynb
              - lib/runs/legacy.ipynb
          - section: Parts
            contents:
              - lib/parts/schemes.ipynb
              - lib/parts/pointers.ipynb
              - lib/parts/probes.ipynb
              - lib/parts/packs.ipynb
              - lib/parts/lengths.ipynb
              - lib/parts/splits.ipynb
          - section: Learned attention
            contents:
              - lib/learning/menu.ipynb
              - lib/learning/model.ipynb
              - lib/learning/pruning.ipynb
              - lib/learning/kernel.ipynb
              - lib/learning/timings.ipynb
              - lib/beyond/learned.ipynb
          - section: The proof
            contents:
              - lib/beyond/proof.ipynb
              - lib/beyond/text_proof.ipynb
              - lib/beyond/rules.ipynb
              - lib/beyond/cases.ipynb
              - lib/beyond/premises.ipynb
          - section: Attention set by hand
            contents:
              - lib/beyond/fair.ipynb
              - lib/beyond/alignment.ipynb
              - lib/beyond/examples.ipynb
              - lib/beyond/search.ipynb
              - lib/beyond/window.ipynb
          - section: Reading answers
            contents:
              - lib/reading/files.ipynb
              - lib/reading/columns.ipynb
              - lib/reading/patterns.ipynb
              - lib/reading/logs.ipynb
              - lib/reading/answers.ipynb
              - lib/reading/numbers.ipynb
              - lib/reading/problems.ipynb
              - lib/reading/replies.ipynb
          - section: Asking a model
            contents:
              - lib/asking/questions.ipynb
              - lib/asking/models.ipynb
              - lib/asking/hf.ipynb
              - lib/asking/endpoint.ipynb
          - section: Diagnostics
            contents:
              - lib/diagnostics/diagnosis.ipynb
              - lib/diagnostics/result.ipynb
              - lib/diagnostics/findings.ipynb
              - lib/diagnostics/scores.ipynb
              - lib/diagnostics/rungs.ipynb
              - lib/diagnostics/profile.ipynb
              - lib/diagnostics/search.ipynb
              - lib/diagnostics/faults.ipynb
              - lib/diagnostics/groups.ipynb
              - lib/diagnostics/plots.ipynb
          - section: Inspecting a model
            contents:
              - lib/inspection/grid.ipynb
              - lib/inspection/inside.ipynb
              - lib/inspection/lens.ipynb
          - section: Text
            contents:
              - lib/text/examples.ipynb
              - lib/text/files.ipynb
              - lib/text/vocabulary.ipynb
              - lib/tasks.ipynb
              - lib/text/fitting.ipynb
              - lib/text/decoding.ipynb
          - section: Under the model
            contents:
              - lib/shapes.ipynb
              - lib/corpus.ipynb
              - lib/places.ipynb
              - lib/frames.ipynb
              - lib/modules.ipynb
              - lib/decoding.ipynb
              - lib/scoring.ipynb
              - lib/rows.ipynb
              - lib/lessons.ipynb
          - section: Backends
            contents:
              - lib/backends/choice.ipynb
              - lib/backends/trainers.ipynb
              - lib/backends/precision.ipynb
              - lib/backends/common.ipynb
              - lib/backends/lanes.ipynb
              - lib/backends/layers.ipynb
              - lib/backends/cpu.ipynb
              - lib/backends/stacked.ipynb
          - section: Showing results
            contents:
              - lib/exhibits.ipynb
              - lib/show/summaries.ipynb
              - lib/show/plots.ipynb
              - lib/show/tables.ipynb
              - lib/show/figures.ipynb
              - lib/show/heat_map.ipynb
              - lib/show/pictures.ipynb
