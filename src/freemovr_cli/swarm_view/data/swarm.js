// Asks the server for frames, draws them, and passes on what the user does.

import { Refusal, post } from "/shared/api.js";
import { OrbitView } from "/shared/orbit.js";
import { drawChart } from "/page/chart.js";
import { STRATEGIES, decisionLayers, showDecision } from "/page/decision.js";
import { KINDS, Panel, element } from "/page/panel.js";

const FRAME_MS = 33;
const PAUSED_FRAME_MS = 250;
const PATIENCE_MS = 2500;
const PICK_PX = 20;
const READABLE_PX = 70;
const FOLLOW_ZOOM = 2;
const GONE = "freemovr swarm does not answer. If you stopped it, close this tab.";
const STALLED = "freemovr swarm does not answer, so this picture is old and your changes wait. If you " +
  "suspended it with Ctrl-Z, type fg in its terminal.";

const byId = (id) => document.getElementById(id);
const say = (id, text) => (byId(id).textContent = text);
export const view = new OrbitView(byId("scene"));
const panel = new Panel(change, remove);
let frame = null;
let paused = false;
let agent = null;
let changeRefused = false;
let queue = Promise.resolve();

function refuse(text, ofChange = false) {
  say("refusal", text);
  say("message", "");
  changeRefused = ofChange;
}

/** Requests go one at a time, so each change builds on the one before. None is given up. */
function inTurn(work) {
  queue = queue.then(async () => {
    const watch = setTimeout(() => say("silence", STALLED), PATIENCE_MS);
    try {
      await work();
      say("silence", "");
    } catch (error) {
      say("silence", error instanceof Refusal ? error.message : GONE);
      if (frame) panel.show(frame.scenario, frame.usual_radius_m, true);
    }
    clearTimeout(watch);
  });
  return queue;
}

function act(path, makeBody = () => ({})) {
  return inTurn(async () => {
    try {
      const message = (await post(path, makeBody()))?.message ?? "";
      // Pressing Save is what sends a field that was being typed in, so its refusal must stay.
      const lacking = path === "/save" && changeRefused;
      if (!lacking) refuse("");
      say("message", lacking ? `The change above is not in the file. ${message}` : message);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refuse(error.message, path !== "/save");
      panel.show(frame.scenario, frame.usual_radius_m, true);
    }
    await refresh();
  });
}

function change(edit) {
  act("/change", () => edit(frame.scenario));
}

function remove(kind, site) {
  act("/remove", () => ({ kind, site }));
}

const agentAt = (index) => frame.layers.find(({ name }) => name === "agents").points.slice(3 * index, 3 * index + 3);

const sites = () =>
  Object.keys(KINDS).flatMap((kind) => frame.scenario[kind].map((site, index) => ({ kind, site, index })));

async function refresh() {
  const [first, asked] = [frame === null, agent];
  frame = await post("/frame", {
    speed: paused ? 0 : Number(byId("speed").value),
    height_m: first ? null : byId("height").valueAsNumber,
    agent,
  });
  if (first) setUp(frame);
  if (agent !== null && agent >= frame.scenario.count) select(null);
  const { history, strategies, spare } = frame;
  drawScene(asked === agent ? frame.proposals : []);
  if (asked === agent) showDecision(agent, frame.proposals, strategies);
  drawChart(byId("chart"), history, Object.values(strategies));
  Object.keys(strategies).forEach((name, index) => {
    say(`weight-${name}`, `${name} ${history.at(-1)[index + 1].toFixed(2)}`);
  });
  panel.show(frame.scenario, frame.usual_radius_m);
  say("clock", `${frame.time_s.toFixed(agent === null ? 1 : 2)} s`);
  byId("height-text").value = `${byId("height").valueAsNumber.toFixed(3)} m`;
  byId("slow").hidden = frame.kept_up;
  byId("undo").disabled = !frame.can_undo;
  byId("redo").disabled = !frame.can_redo;
  byId("unsaved").hidden = !frame.unsaved;
  const copy = spare?.trouble ? `No copy is kept: ${spare.trouble}` : spare?.path ? `A copy is in ${spare.path}` : "";
  if (byId("unsaved").textContent !== `Not saved yet. ${copy}`) say("unsaved", `Not saved yet. ${copy}`);
}

/** A selected agent's proposals are the only ones, so that they can be told apart. */
function drawScene(proposals) {
  const shown = { ghosts: byId("ghosts").checked && agent === null, odour: byId("odour").checked };
  const layers = frame.layers.filter(({ name }) => shown[name] ?? true);
  for (const { kind, site, index } of sites()) {
    const { colour } = layers.find(({ name }) => name === kind);
    layers.push({ kind: "labels", points: site.position_m, colour, texts: [`${KINDS[kind]} ${index + 1}`] });
  }
  if (view.pivotM && view.zoom > FOLLOW_ZOOM) view.follow(agentAt(agent));
  else view.pivotM = agent === null ? null : agentAt(agent);
  view.draw([...layers, ...(agent === null ? [] : decisionLayers(view.pivotM, proposals, frame.strategies))]);
}

function setUp({ scenario: { arena }, strategies }) {
  view.frame(arena.lower_m, arena.upper_m, arena.shape !== "box");
  const [min, max] = [arena.lower_m[2], arena.upper_m[2]];
  Object.assign(byId("height"), { min, max, value: (min + max) / 2, disabled: min === max });
  for (const [name, colour] of Object.entries(strategies)) {
    const entry = element("span", { id: `weight-${name}` });
    entry.style.color = colour;
    byId("legend").append(element("div", {}, entry, " ", element("small", {}, STRATEGIES[name])));
  }
}

function pause(now) {
  paused = now;
  say("pause", paused ? "Play" : "Pause");
}

/** It pauses, since an agent decides a hundred times a second. */
function select(index) {
  [agent, view.pivotM] = [index, null];
  byId("agent").value = index === null ? "" : index + 1;
  if (index !== null) pause(true);
  inTurn(async () => {
    await refresh();
    if (agent === index && frame.proposals.length && reachPx() < READABLE_PX) zoomToAgent();
  });
}

/** How far the selected agent's proposals reach on the screen. Those seen end on count in part. */
function reachPx() {
  const at = agentAt(agent);
  const [x, y, pxPerM] = view.project(at);
  const reaches = frame.proposals.flatMap(({ arc_m }) => {
    const [endX, endY] = view.project(arc_m.at(-1)) ?? [x, y];
    return [Math.hypot(endX - x, endY - y), (pxPerM * Math.hypot(...arc_m.at(-1).map((m, i) => m - at[i]))) / 2];
  });
  return Math.max(...reaches, 0);
}

/** Makes the selected agent's longest proposal a third of the view. */
function zoomToAgent() {
  if (agent === null) return;
  const sidePx = Math.min(view.canvas.clientWidth, view.canvas.clientHeight);
  view.lookAt(agentAt(agent), reachPx() ? (view.zoom * sidePx) / (3 * reachPx()) : 5);
}

/** The one that is drawn nearest to a pixel, if it is near enough. */
function pick(things, positionOf, x, y) {
  let [nearest, leastPx] = [null, PICK_PX];
  for (const thing of things) {
    const at = view.project(positionOf(thing));
    const awayPx = at ? Math.hypot(at[0] - x, at[1] - y) : Infinity;
    if (awayPx < leastPx) [nearest, leastPx] = [thing, awayPx];
  }
  return nearest;
}

view.onClick = (x, y) => {
  if (!frame) return;
  const tool = document.querySelector("[name=tool]:checked").value;
  if (tool === "select") return select(pick(Array(frame.scenario.count).keys(), agentAt, x, y));
  if (tool === "erase") {
    const found = pick(sites(), ({ site }) => site.position_m, x, y);
    return found ? remove(found.kind, found.site) : refuse("Nothing to erase there. Click the dot at a site's centre.");
  }
  const position_m = view.pointAt(x, y, byId("height").valueAsNumber);
  if (position_m) act("/place", () => ({ kind: tool, position_m }));
  else refuse("That misses the plane. Drag to look from higher up, and click inside its outline.");
};
byId("agent").onchange = ({ target: { value } }) => {
  const { count } = frame.scenario;
  const valid = Number.isInteger(+value) && value >= 1 && value <= count;
  refuse(valid || !value ? "" : `There is no agent ${value}. They are numbered from 1 to ${count}.`);
  select(valid ? value - 1 : null);
};
byId("dismiss").onclick = () => refuse("");
byId("closer").onclick = zoomToAgent;
byId("deselect").onclick = () => select(null);
byId("whole").onclick = () => view.lookAt(null, 1);
byId("pause").onclick = () => pause(!paused);
byId("step").onclick = () => {
  pause(true);
  act("/step");
};
for (const id of ["restart", "save", "undo", "redo"]) byId(id).onclick = () => act(`/${id}`);
byId("clear").onclick = () => change(() => ({ attractors: [], repellents: [], plumes: [] }));
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // or it would remove row after row
  // In a field, these keys undo the typing.
  if (!(event.ctrlKey || event.metaKey) || event.target.type === "number") return;
  if (event.key.toLowerCase() === "z") act(event.shiftKey ? "/redo" : "/undo");
});

(async () => {
  for (;;) {
    const wait = new Promise((done) => setTimeout(done, paused ? PAUSED_FRAME_MS : FRAME_MS));
    await Promise.all([inTurn(refresh), wait]);
    await new Promise(requestAnimationFrame); // never comes while the tab is hidden
  }
})();
