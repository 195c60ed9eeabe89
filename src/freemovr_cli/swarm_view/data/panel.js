// The scenario as a form. The server checks every change, and its scenario is the true one.

export const KINDS = { attractors: "attractor", repellents: "repellent", plumes: "plume" };

export const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
/** What is no number is passed on as text, for the server to refuse. Only a blank means the default. */
const valueOf = (input) => (input.validity.badInput ? "?" : input.type === "number" ? input.valueAsNumber : input.value);

export class Panel {
  #shown = "";
  #layout = "";
  #fillers = [];

  /**
   * `change` takes a function from the newest scenario to the fields that should replace its.
   * `remove` takes a kind and a site.
   */
  constructor(change, remove) {
    Object.assign(this, { change, remove });
    this.fields = [...document.querySelectorAll("[data-key]")];
    for (const input of this.fields) {
      const [key, part] = input.dataset.key.split(".");
      input.onchange = () => {
        const value = valueOf(input);
        change((scenario) => ({ [key]: part ? { ...scenario[key], [part]: value } : value }));
      };
    }
  }

  /** Leaves the field that is being typed in alone, unless told to `revert`. */
  show(scenario, usualRadiusM, revert = false) {
    const text = JSON.stringify(scenario);
    if (text === this.#shown && !revert) return;
    this.#shown = text;
    const fill = (input, value) => {
      if (revert || input !== document.activeElement) input.value = value ?? "";
    };
    for (const input of this.fields) {
      fill(input, input.dataset.key.split(".").reduce((value, key) => value[key], scenario));
    }
    const layout = Object.keys(KINDS).map((kind) => scenario[kind].length).join();
    if (layout !== this.#layout) {
      [this.#layout, this.#fillers] = [layout, []];
      const rows = Object.keys(KINDS).flatMap((kind) =>
        scenario[kind].map((_, index) => this.#row(kind, index, usualRadiusM[kind])),
      );
      document.getElementById("sites").replaceChildren(...rows);
    }
    for (const [input, read] of this.#fillers) fill(input, read(scenario));
  }

  #row(kind, index, usualRadiusM) {
    const name = `${KINDS[kind]} ${index + 1}`;
    const field = (label, read, write, placeholder = "") => {
      const ariaLabel = `${name} ${label}`;
      const input = element("input", { type: "number", step: "any", ariaLabel, placeholder });
      input.onchange = () => {
        const value = valueOf(input);
        this.change((scenario) => {
          const sites = structuredClone(scenario[kind]);
          write(sites[index], value);
          return { [kind]: sites };
        });
      };
      this.#fillers.push([input, (scenario) => read(scenario[kind][index])]);
      return input;
    };
    const [key, label] = kind === "plumes" ? ["rate_per_s", "rate"] : ["radius_m", "radius"];
    // The second of a double click would land on the row that has moved up.
    const onclick = ({ detail }) => detail < 2 && this.remove(kind, JSON.parse(this.#shown)[kind][index]);
    const cells = [
      element("span", { className: kind }, name),
      ...["x", "y", "z"].map((axis, at) =>
        field(axis, (site) => site.position_m[at], (site, value) => (site.position_m[at] = value)),
      ),
      field(label, (site) => site[key], (site, value) => (site[key] = value), usualRadiusM?.toPrecision(2)),
      element("button", { ariaLabel: `Remove ${name}`, onclick }, "×"),
    ];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  }
}
