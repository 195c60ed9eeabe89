// One agent's last decision: its proposals as arcs in the scene, and their scores as a table.

import { element } from "/page/panel.js";

/** What each strategy proposes. */
export const STRATEGIES = {
  explore: "a random turn",
  attractor: "towards an attractor",
  plume: "up the odour",
  jitter: "much as before",
};
/** For each of the critic's terms, what a proposal that does better in it does. */
const TERMS = {
  goal: "ends nearer an attractor",
  plume: "ends in more odour",
  repellent: "keeps further out of a repellent",
  wall: "keeps further from the wall",
  collision: "keeps further from its neighbours",
};

const byId = (id) => document.getElementById(id);
const figure = (value) => value.toFixed(2).replace(/^-(0\.00)$/, "$1").replace("-", "−");
let shown = "";

/** `proposals` have the winner first. */
export function decisionLayers(positionM, proposals, colours) {
  const arcs = proposals.flatMap(({ strategy, arc_m }, rank) => {
    const own = { colour: colours[strategy], points: arc_m.at(-1) };
    return [
      { ...own, kind: "path", points: arc_m.flat(), size_px: rank ? 1.5 : 5 },
      { ...own, kind: "dots", size_px: rank ? 6 : 11 },
    ];
  });
  const labels = proposals.map(({ strategy, arc_m }, rank) => {
    return { kind: "labels", colour: colours[strategy], points: arc_m.at(-1), texts: [rank ? `${rank + 1}` : "1 won"] };
  });
  const agent = { kind: "dots", points: positionM, colour: "white" };
  return [{ ...agent, size_px: 26, alpha: 0.25 }, ...arcs.reverse(), { ...agent, size_px: 10 }, ...labels];
}

function verdict(agent, [winner, second]) {
  if (agent === null) return "Click an agent, or type its number, to see how it chose its move.";
  if (!winner) return `Agent ${agent + 1} has decided nothing yet. Press Step.`;
  const choice = `Agent ${agent + 1} took proposal 1: ${winner.strategy}, ${STRATEGIES[winner.strategy]}.`;
  if (winner.score === second.score) return `${choice} It tied with proposal 2, and was drawn first.`;
  const lead = (term) => winner.terms[term] - second.terms[term];
  const [decisive] = Object.keys(winner.terms).sort((a, b) => lead(b) - lead(a));
  return `${choice} It beat proposal 2 mainly because it ${TERMS[decisive]}.`;
}

export function showDecision(agent, proposals, colours) {
  const text = JSON.stringify([agent, proposals]);
  if (text === shown) return;
  shown = text;
  byId("verdict").textContent = verdict(agent, proposals);
  byId("decision").hidden = !proposals.length;
  byId("closer").disabled = byId("deselect").disabled = agent === null;
  const terms = Object.keys(TERMS).filter((term) => term in (proposals[0]?.terms ?? {}));
  byId("terms").replaceChildren(...["proposal", "score", ...terms].map((name) => element("th", {}, name)));
  const row = ({ strategy, score, terms: own }, rank) => {
    const name = element("td", {}, `${rank + 1} ${strategy}`);
    name.style.color = colours[strategy];
    const gaps = terms.map((term) => figure(own[term] - proposals[0].terms[term]));
    const rest = rank
      ? gaps.map((gap) => element("td", {}, gap === "0.00" ? "·" : gap.replace(/^(?=\d)/, "+")))
      : [element("td", { colSpan: terms.length }, "won, with the highest score")];
    return element("tr", {}, name, element("td", {}, figure(score)), ...rest);
  };
  byId("proposals").replaceChildren(...proposals.map(row));
}
