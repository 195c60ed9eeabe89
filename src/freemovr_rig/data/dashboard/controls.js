// The operator's commands.

import { Refusal, post } from "/shared/api.js";
import { announce, byId, say } from "./dom.js";

const SLOW_MS = 1000;
const PATIENCE_MS = 8000;
const SAVING_MS = 3000;
const LABELS = { start: "Start", pause: "Pause", stop: "Stop", next: "the change of condition", note: "the note", clip: "Save clip" };
const REPEATABLE = ["start", "pause", "stop"];
/** Commands that have no answer yet. */
const pending = new Set();
let saving;
let stopped = false;
let movedOn = false;
let paused = false;

export const wasStoppedHere = () => stopped;

function refuse(text) {
  say("reason", text);
  byId("refusal").hidden = !text;
}

function showAwaited() {
  const late = new Set([...pending].filter(({ slow }) => slow).map(({ action }) => LABELS[action]));
  const text = `No answer yet to ${[...late].join(", or to ")}. Ctrl-C in the terminal always stops the run.`;
  announce("awaited", late.size ? text : "");
}

/** True if it was done. None waits for another, but one that would be done twice is held back. */
async function command(action, text = "") {
  const earlier = [...pending].find((each) => each.action === action);
  if (earlier && !REPEATABLE.includes(action)) {
    refuse(`That was not sent, since there is no answer yet to ${LABELS[action]} before it.`);
    return false;
  }
  const request = { action, slow: false };
  pending.add(request);
  setTimeout(() => {
    request.slow = true;
    showAwaited();
  }, SLOW_MS);
  refuse("");
  try {
    await post("/control", { action, text }, AbortSignal.timeout(PATIENCE_MS));
    stopped ||= action === "stop";
    movedOn ||= action === "next";
    return true;
  } catch (error) {
    const unanswered = `There was no answer to ${LABELS[action]}, so it may or may not be done. Check the log.`;
    refuse(error instanceof Refusal ? error.message : unanswered);
    return false;
  } finally {
    pending.delete(request);
    showAwaited();
  }
}

/** With no status, nothing can be asked. */
export function showControls(status) {
  const phase = status?.phase;
  const off = !phase || phase === "finished";
  paused = phase === "paused";
  byId("start").disabled = !paused;
  byId("pause").disabled = off || paused;
  for (const button of document.querySelectorAll("#next, #clip, #stop, #add-note, .condition button")) {
    button.disabled = off;
  }
  movedOn &&= paused;
  announce("held", movedOn ? `The run is paused, so ${status.condition} is not running. Press Start to run it.` : "");
}

// A key that is held down would press its button again and again.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
byId("dismiss").onclick = () => refuse("");

const isFirstClick = (event) => event.detail < 2;

/** The dialog's first button declines, and its second agrees. */
function ask(id, onAgreed) {
  const dialog = byId(id);
  const [decline, agree] = dialog.querySelectorAll("button");
  decline.onclick = () => dialog.close();
  agree.onclick = (event) => {
    if (!isFirstClick(event)) return;
    dialog.close();
    onAgreed();
  };
  dialog.showModal();
}

for (const action of ["start", "pause", "next"]) {
  byId(action).onclick = (event) => isFirstClick(event) && command(action);
}
byId("clip").onclick = async (event) => {
  if (!(isFirstClick(event) && (await command("clip")))) return;
  byId("clip").textContent = "Saving…";
  clearTimeout(saving);
  saving = setTimeout(() => (byId("clip").textContent = "Save clip"), SAVING_MS);
};
byId("conditions").onclick = (event) => {
  const { condition } = event.target.dataset;
  if (condition === undefined || !isFirstClick(event)) return;
  // It asks, since these buttons move whenever an alert comes or goes.
  say("run-question", `Run an extra block of ${condition}?`);
  if (paused) command("next", condition);
  else ask("confirm-run", () => command("next", condition));
};
byId("stop").onclick = () => ask("confirm", () => command("stop"));
byId("note-form").onsubmit = async (event) => {
  event.preventDefault();
  const input = byId("note");
  const text = input.value;
  if (text.trim() && (await command("note", text)) && input.value === text) input.value = "";
};
