// Asks the rig for news, a few times a second. It sends nothing to a page that does not ask.

import { Arena } from "./arena.js";
import { showControls, wasStoppedHere } from "./controls.js";
import { announce, byId } from "./dom.js";
import { showDisplays, showLatency, showNodes } from "./health.js";
import { Pictures } from "./pictures.js";
import { showAlerts, showConditions, showEvents, showHeader } from "./progress.js";

const LIVE_EVERY_MS = 100;
const OTHERWISE_EVERY_MS = 1000;
const PATIENCE_MS = 3000;
const PAGE = Math.random().toString(36).slice(2);
const SILENCE = "The dashboard does not answer, so what is below is old. The run may have ended, or may " +
  "be going on without it: read the terminal's messages. Trying again.";

const state = { alerts: [], events: [], history: [] };
let cursor = "";
let arena, pictures;

function take(news) {
  const { changed } = news;
  if (state.run && changed.run && changed.run.id !== state.run.id) location.reload();
  if (changed.run) state.ended = false; // a new process, which says so if it has
  Object.assign(state, changed);
  cursor = news.cursor;
  arena ??= new Arena(state.rig);
  pictures ??= new Pictures(state.rig);
  arena.add(news.tracks, state.status?.focal_id);
  pictures.show(changed, state);
  if (changed.events) showEvents(state);
  if (changed.alerts) showAlerts(state);
  if (changed.status) showConditions(state);
  if (changed.vitals) [showLatency, showDisplays, showNodes].forEach((show) => show(state));
}

async function ask() {
  const query = new URLSearchParams({ since: cursor, live: !document.hidden, page: PAGE });
  const response = await fetch(`/state?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const answer = await response.json();
  return response.ok ? { news: answer } : { trouble: answer.error };
}

async function poll() {
  const { news, trouble } = await ask().catch(() => ({ trouble: SILENCE }));
  const online = Boolean(news);
  setTimeout(poll, online && !document.hidden ? LIVE_EVERY_MS : OTHERWISE_EVERY_MS);
  if (news) take(news);
  else if (state.status?.final || wasStoppedHere()) state.ended = true;
  const farewell = `The run has ended. To see how it went, run: ${state.run?.report}`;
  announce("connection", state.ended ? farewell : trouble);
  byId("connection").classList.toggle("error", !online && !state.ended);
  document.body.classList.toggle("offline", !online || Boolean(state.ended));
  showHeader(state, online);
  showControls(online && !state.ended ? state.status : undefined);
}

// What is scrolled to must not end up under what sticks to the top.
const cover = new ResizeObserver(() => {
  const heightPx = byId("top").offsetHeight || byId("notices").offsetHeight;
  document.documentElement.style.setProperty("--covered", `${heightPx}px`);
});
for (const id of ["top", "notices"]) cover.observe(byId(id));

poll();
