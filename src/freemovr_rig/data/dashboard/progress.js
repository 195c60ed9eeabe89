// How the experiment is going: its phase, trials, alerts and log.

import { announce, byId, duration, element, fill, known, plural, say, whole } from "./dom.js";

const PHASES = {
  trial: ["In a trial", "good"],
  waiting: ["Waiting for an animal", ""],
  paused: ["Paused", "warning"],
  finished: ["Finished", ""],
};

export function showHeader({ rig, run, status, vitals, alerts, ended }, online) {
  const down = vitals?.nodes.some(({ name, down }) => name === "experiment" && down);
  const worst = ended ? undefined : alerts[0]?.level;
  let [phase, tone] = PHASES[status?.phase] ?? ["Starting", ""];
  if (ended) [phase, tone] = ["Ended", ""];
  else if (!online || (down && !status?.final)) [phase, tone] = ["No answer", "error"];
  else if (status?.final === false) [phase, tone] = ["Stopping", "warning"];
  else tone = worst ?? tone;
  say("phase", phase);
  byId("phase").className = `pill ${tone}`;
  announce("alert-count", worst && plural(alerts.length, "alert"));
  byId("alert-count").className = `pill ${worst}`;
  if (!rig) return;
  say("where", run.simulated ? `${rig.name} · simulated animal and clock` : rig.name);
  const warning = alerts.length && !ended ? `(${alerts.length}) ` : "";
  document.title = `${warning}${phase} · ${rig.name}`;
  if (!status) return;
  say("experiment", status.experiment);
  say("condition", status.condition);
  const running = known(status.trial_start_s) && vitals && !ended;
  const elapsed = running && duration(Math.max(vitals.now_s - status.trial_start_s, 0));
  say("trial", running ? `trial ${status.trial} · ${elapsed}` : "");
}

export function showAlerts({ alerts }) {
  const line = ({ level, what, fix }) =>
    element("p", `alert ${level}`, element("b", "", what), fix && ` ${fix}`);
  fill("alerts", alerts.map(line));
}

function conditionRow(name) {
  const button = element("button", "", "Run");
  button.dataset.condition = name;
  button.title = "Ends the trial, uncounted, and runs an extra block of this condition";
  const bar = element("div", "bar", element("i"));
  return element("div", "condition", element("span", "", name), bar, element("span", "number"), button);
}

export function showConditions({ status }) {
  const counts = Object.entries(status.counted_trials);
  const most = Math.max(5, ...counts.map(([, count]) => count));
  // The rows stay, so that a button is never replaced in the middle of a click.
  const rows = byId("conditions").children;
  if (rows.length !== counts.length) fill("conditions", counts.map(([name]) => conditionRow(name)));
  counts.forEach(([name, count], index) => {
    rows[index].classList.toggle("current", name === status.condition);
    rows[index].querySelector("i").style.width = `${(100 * count) / most}%`;
    rows[index].querySelector(".number").textContent = whole(count);
  });
  say("counted", `${whole(counts.reduce((sum, [, count]) => sum + count, 0))} counted`);
  const other = status.next_condition;
  say("upcoming", other ? `Next condition: ${other}` : "No other condition is to come.");
  const reasons = Object.entries(status.reasons).sort((a, b) => b[1] - a[1]);
  const total = plural(reasons.reduce((sum, [, count]) => sum + count, 0), "trial");
  const each = reasons.map(([reason, count]) => `${reason} ${whole(count)}`).join(", ");
  say("reasons", each && `${total} ended: ${each}`);
  say("outputs", status.outputs_on.length ? `Outputs on: ${status.outputs_on.join(", ")}` : "");
  const level = ([name, value]) => `${name} ${value === null ? "unknown" : +value.toPrecision(3)}`;
  const inputs = Object.entries(status.inputs ?? {}).map(level).join(", ");
  say("inputs", inputs && `Inputs: ${inputs}`);
}

export function showEvents({ events, run }) {
  const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");
  const line = ({ time_s, source, level, message }) => {
    const when = run.simulated ? `${time_s?.toFixed(1)} s` : clock(time_s);
    const kind = source === "operator" ? "note" : level;
    return element("li", kind, element("span", "soft", `${when} ${source} `), message);
  };
  fill("events", events.map(line).reverse());
}
