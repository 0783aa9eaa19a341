// What the three panels draw with. Whatever is typed reaches the page only as text nodes.

const View = (() => {
  const TOKENS = [..."0123456789+=", "BOS"];
  const PLACES = ["ones", "tens", "hundreds", "thousands"];

  const byId = (/** @type {string} */ id) =>
    /** @type {HTMLInputElement} */ (document.getElementById(id));
  const count = (/** @type {number} */ number) => number.toLocaleString("en");
  const listed = (/** @type {string[]} */ items) => new Intl.ListFormat("en-GB").format(items);

  /** @param {number} share only all reads 100%, and only none 0% */
  function percent(share) {
    if (share > 0 && share < 0.005) return "<1%";
    if (share < 1 && share >= 0.995) return ">99%";
    return `${Math.round(100 * share)}%`;
  }

  /**
   * @param {string} kind a tag and its classes, such as "span digit wrong"
   * @param {(Node | string)[]} children
   */
  function make(kind, ...children) {
    const [tag, ...classes] = kind.trim().split(/ +/);
    const element = document.createElement(tag);
    element.classList.add(...classes);
    element.append(...children);
    return element;
  }

  /** @type {(element: HTMLElement, share: number) => HTMLElement} */
  function sized(element, share) {
    element.style.setProperty("--share", share.toFixed(3));
    return element;
  }

  /**
   * Reads the sum in a text box, and says what is wrong with it, if anything.
   * @param {string} id
   */
  function typedSum(id) {
    const sum = Sums.read(byId(id).value);
    const bad = typeof sum === "string";
    byId(`${id}-fault`).textContent = bad ? sum : "";
    byId(id).ariaInvalid = String(bad);
    return bad ? null : sum;
  }

  /**
   * A sum set out as on paper, with its carries, the model's answer and the true one.
   * @param {Sum} sum
   * @param {string} said
   * @param {string} tag of the answer's digits
   */
  function columns(sum, said, tag = "span") {
    const { truth, carries } = Sums.worked(sum);
    /** @type {(kind: string, label: string, cells: Node[]) => HTMLElement} */
    const row = (kind, label, cells) => make(`div line ${kind}`, make("small", label), ...cells);
    const plain = (/** @type {string} */ text) => [...text].map((each) => make("span digit", each));
    const digits = [...said].map((digit, i) =>
      make(`${tag} digit ${digit === truth[i] ? "" : "wrong"}`, digit),
    );
    const carried = carries.map((carry) => (carry ? "1" : " ")).reverse();
    return make(
      "div written-sum",
      row("carries", "carries", plain(carried.join(""))),
      row("", "", plain(sum.a)),
      row("", "", plain(`+${sum.b}`)),
      row("said", "model", digits),
      row("truth", "true", plain(truth)),
    );
  }

  /**
   * A bar for each digit. The model may write nothing else, so they add up to 100%.
   * @param {Step} step
   * @param {string} truth the true digit
   * @param {number} [flag] the carry, if it is to be marked
   */
  function chart(step, truth, flag) {
    const bars = Gpt.softmax(step.logits.slice(0, 10)).map((share, digit) => {
      const isTrue = String(digit) === truth;
      const kind = isTrue ? "true" : digit === step.digit ? "mistaken" : "";
      const likely = Math.min(Math.max(share, 0.001), 0.999); // no digit is ever certain
      const value = kind || digit === flag || share >= 0.005 ? percent(likely) : "";
      const tags = [isTrue ? "true" : "", digit === flag ? "carry" : ""];
      return make(
        `div ${kind}`,
        sized(make("span bar", make("small", value)), share),
        make("b", String(digit)),
        make("small", tags.join(" ")),
      );
    });
    const legend = make(
      "div legend",
      make("span true", "the true digit"),
      make("span mistaken", "a wrong digit that it wrote"),
      make("span", "other digits"),
    );
    const whole = make("div chart", make("div bars", ...bars), legend);
    const likeliest = step.logits.indexOf(Math.max(...step.logits));
    if (likeliest >= 10) {
      const act = likeliest === Gpt.BOS ? "ended the answer" : `written “${TOKENS[likeliest]}”`;
      const note = `Left free, it would have ${act} here. As in the paper, it must write a digit.`;
      whole.append(make("p unforced", note));
    }
    return whole;
  }

  /** @type {(step: Step, model: Model) => HTMLElement} a row for each head, in per cent */
  function attention(step, { layers, heads }) {
    const tokens = step.tokens.map((token) =>
      make(token === Gpt.BOS ? "b bos" : "b", TOKENS[token]),
    );
    const rows = [make("div", make("small"), ...tokens)];
    for (const [n, shares] of step.attention.entries()) {
      if (layers > 1 && n % heads === 0) rows.push(make("div layer", `layer ${n / heads + 1}`));
      const cells = shares.map((share) =>
        sized(make("span", share < 0.005 ? "" : String(Math.round(100 * share))), share),
      );
      rows.push(make("div", make("small", `head ${(n % heads) + 1}`), ...cells));
    }
    return make("div attention", ...rows);
  }

  /**
   * Fills a group with buttons, of which one is pressed at a time.
   * @param {string} id
   * @param {string[]} names
   * @param {(index: number) => void} choose
   * @returns {(index: number) => void} shows a button as pressed
   */
  function tabs(id, names, choose) {
    const buttons = names.map((name) => make("button", name));
    for (const [index, button] of buttons.entries()) button.onclick = () => choose(index);
    byId(id).replaceChildren(...buttons);
    return (pressed) => {
      for (const [index, button] of buttons.entries()) button.ariaPressed = `${index === pressed}`;
    };
  }

  /**
   * Lets a button move a slider to its end, one step after another.
   * @param {HTMLElement} button
   * @param {HTMLInputElement} slider
   * @param {() => void} show
   * @param {() => number} pause in milliseconds
   * @returns {() => void} stops it
   */
  function player(button, slider, show, pause) {
    let timer = 0;
    function stop() {
      clearTimeout(timer);
      timer = 0;
      button.textContent = "Play";
    }
    function play() {
      const since = performance.now();
      show();
      if (slider.value === slider.max) return stop();
      timer = setTimeout(() => {
        // A slow screen skips steps, and keeps the pace.
        slider.valueAsNumber += Math.max(1, Math.floor((performance.now() - since) / pause()));
        play();
      }, pause());
    }
    button.onclick = () => {
      if (timer) return stop();
      if (slider.value === slider.max) slider.value = "0";
      button.textContent = "Pause";
      play();
    };
    slider.oninput = () => {
      stop();
      show();
    };
    return stop;
  }

  const drawing = { make, sized, columns, chart, attention };
  return { PLACES, byId, count, listed, percent, typedSum, tabs, player, ...drawing };
})();
