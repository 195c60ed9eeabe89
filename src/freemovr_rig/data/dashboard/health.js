// How the rig is doing: latency, displays, disk and nodes.

import { SHOWING, byId, duration, element, fill, known, milliseconds, plural, say, whole } from "./dom.js";

const STAGES = {
  camera: ["Camera", "Exposure to image in memory"],
  tracker: ["Tracker", "Detection and tracking"],
  wait: ["Wait", "Until the display starts its next frame"],
  draw: ["Draw", "Drawing, to the buffer swap"],
  display: ["Display", "Buffer swap to light"],
};

const SWAP_DOUBTS = { unknown: "swap times unknown", inferred: "swap times inferred" };

const cell = (text, className) => element("td", className, text);

export function showLatency({ rig, run, vitals, history }) {
  const slowest = vitals.displays.reduce((a, b) => (b.total_ms > a.total_ms ? b : a));
  let basis = slowest.delay_measured ? "measured" : "display delay assumed: run freemovr latency";
  const doubt = Object.keys(SWAP_DOUBTS).find((each) => vitals.displays.some((d) => d.swap_basis === each));
  if (doubt) basis = slowest.delay_measured ? SWAP_DOUBTS[doubt] : `${SWAP_DOUBTS[doubt]}; ${basis}`;
  if (!known(slowest.total_ms)) basis = "known once an animal is focal";
  say("basis", run.simulated ? "modelled: no hardware is timed" : basis);
  say("total", milliseconds(slowest.total_ms));
  const stages = Object.entries(slowest.stages_ms).filter(([, ms]) => known(ms));
  fill("stages", stages.map(([stage, ms]) => {
    const part = element("i", stage);
    part.style.flexGrow = known(slowest.total_ms) ? Math.max(ms, 0) : 0;
    return part;
  }));
  fill("legend", stages.map(([stage, ms]) => {
    const key = element("span", "", element("i", stage), `${STAGES[stage][0]} ${ms.toFixed(1)}`);
    key.title = `${STAGES[stage][1]}, in ms`;
    return key;
  }));
  showHistory(rig, history);
}

function showHistory(rig, history) {
  const topMs = 10 * Math.ceil(Math.max(1, ...history.map(([ms]) => 1.1 * ms)) / 10);
  const mostLate = Math.max(5, ...history.map(([, late]) => late));
  let [line, ticks] = ["", ""];
  history.forEach(([ms, late], index) => {
    const x = 100 * (1 - (history.length - index) / rig.history_steps);
    if (known(ms)) line += `${known(history[index - 1]?.[0]) ? "L" : "M"}${x} ${100 - (100 * ms) / topMs}h0`;
    if (late) ticks += `M${x} 100v${-10 - (40 * late) / mostLate}`;
  });
  byId("history-latency").setAttribute("d", line);
  byId("history-late").setAttribute("d", ticks);
  const span = duration(rig.history_step_s * rig.history_steps);
  say("history-scale", `The last ${span}, from 0 to ${topMs} ms. Red marks late frames.`);
}

export function showDisplays({ run, vitals }) {
  fill("displays", vitals.displays.map(({ name, showing, total_ms, frames, late, recent_late, down }) =>
    element("tr", "",
      cell(name),
      cell(down ? "down" : (SHOWING.get(showing) ?? "–"), (down || showing === "error") && "error"),
      cell(milliseconds(total_ms), "number"),
      cell(known(frames) ? `${whole(late)} of ${whole(frames)}` : "–", `number ${recent_late ? "warning" : ""}`),
    )));
  const { free_bytes, room_s, lost_rows } = vitals.disk;
  const lost = lost_rows ? `${plural(lost_rows, "row")} lost` : "no rows lost";
  const free = `${(free_bytes / 1e9).toFixed(1)} GB free`;
  say("disk", known(room_s) ? `${free}, room for ${duration(room_s)}, ${lost}` : "–");
  say("out", run.out);
}

export function showNodes({ vitals }) {
  const several = vitals.nodes.some((node) => node.computer);
  byId("clock-title").hidden = !several;
  fill("nodes", vitals.nodes.map((node) => {
    const { state, trouble, restarts, clock_ahead_ms: ahead } = node;
    const tone = trouble || node.down ? "error" : state === "ready" ? "good" : "warning";
    const clock = known(ahead) ? `${ahead.toFixed(1)} ± ${milliseconds(node.clock_uncertainty_ms)}` : "";
    return element("tr", "",
      cell(node.computer ? `${node.name} on ${node.computer}` : node.name),
      cell(`● ${trouble ? "in trouble" : state}`, tone),
      cell(whole(restarts), `number ${restarts ? "warning" : ""}`),
      ...(several ? [cell(clock, "number")] : []),
    );
  }));
}
