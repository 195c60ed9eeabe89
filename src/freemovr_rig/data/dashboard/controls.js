// The operator's commands.

import { post } from "/shared/api.js";
import { announce, byId } from "./dom.js";

const REFUSAL_MS = 15000;
const SAVING_MS = 3000;
let busy = false;
let forget, saving;

/** True if it was done. One at a time, so that a double click skips only one condition. */
async function command(action, text = "") {
  if (busy) return false;
  busy = true;
  clearTimeout(forget);
  try {
    await post("/control", { action, text });
    announce("refusal", "");
    return true;
  } catch (error) {
    const unsent = "The dashboard did not answer, so that may not have been done. Check the log.";
    announce("refusal", error instanceof TypeError ? unsent : error.message);
    forget = setTimeout(() => announce("refusal", ""), REFUSAL_MS);
    return false;
  } finally {
    busy = false;
  }
}

/** With no phase, nothing can be asked. */
export function enableControls(phase) {
  const off = !phase || phase === "finished";
  byId("start").disabled = phase !== "paused";
  byId("pause").disabled = off || phase === "paused";
  for (const button of document.querySelectorAll("#next, #clip, #stop, #add-note, .condition button")) {
    button.disabled = off;
  }
}

const isFirstClick = (event) => event.detail < 2;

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
  if (condition !== undefined && isFirstClick(event)) command("next", condition);
};
byId("stop").onclick = () => byId("confirm").showModal();
byId("keep-running").onclick = () => byId("confirm").close();
byId("really-stop").onclick = () => {
  byId("confirm").close();
  command("stop");
};
byId("note-form").onsubmit = async (event) => {
  event.preventDefault();
  const input = byId("note");
  const text = input.value;
  if (text.trim() && (await command("note", text)) && input.value === text) input.value = "";
};
