// Camera images with their detections, the projectors' frames, and the animal's view.

import { Closeup } from "./closeup.js";
import { SHOWING, announce, byId, element, fill, known, plural, say } from "./dom.js";
import { BLOB } from "./marks.js";

const STALE_S = 3;
const RING_PX = 9;
const TILE_REM = 16.4;

class Tile {
  constructor(name) {
    this.name = name;
    this.canvas = element("canvas");
    Object.assign(this.canvas, { width: 4, height: 3 });
    this.remark = element("span");
    const caption = element("figcaption", "", element("span", "", name), this.remark);
    this.figure = element("figure", "loading", this.canvas, caption);
  }

  async draw({ image, points = [], size_px }) {
    const picture = (this.newest = Object.assign(new Image(), { src: image }));
    const readable = await picture.decode().then(() => true, () => false);
    if (!readable || picture !== this.newest) return;
    const width = Math.max(picture.width, 320);
    const height = Math.round((width * picture.height) / picture.width);
    const pen = Object.assign(this.canvas, { width, height }).getContext("2d");
    pen.drawImage(picture, 0, 0, width, height);
    this.figure.classList.remove("loading");
    Object.assign(pen, { strokeStyle: BLOB, lineWidth: 2.5 });
    for (let index = 0; index + 1 < points.length; index += 2) {
      const [x, y] = [(points[index] + 0.5) / size_px[0], (points[index + 1] + 0.5) / size_px[1]];
      pen.beginPath();
      pen.arc(x * width, y * height, RING_PX, 0, 2 * Math.PI);
      pen.stroke();
    }
  }
}

export class Pictures {
  #liveSinceS = null;

  constructor(rig) {
    const tiles = (kind, names) => new Map(names.map((name) => [`${kind}:${name}`, new Tile(name)]));
    this.cameras = tiles("camera", rig.cameras);
    this.projectors = tiles("display", rig.displays);
    for (const id of ["cameras", "projectors"]) fill(id, [...this[id].values()].map((tile) => tile.figure));
    byId("cameras").style.maxWidth = `${Math.max(rig.cameras.length, 2) * TILE_REM}rem`;
    this.closeup = new Closeup(rig);
    for (const { figure, name } of this.cameras.values()) {
      Object.assign(figure, { role: "button", tabIndex: 0 });
      figure.onclick = () => this.closeup.open(this.closeup.name === name ? null : name, figure);
      figure.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        if (!event.repeat) figure.click();
      });
    }
  }

  show(changed, state) {
    for (const [key, tile] of [...this.cameras, ...this.projectors]) if (changed[key]) tile.draw(changed[key]);
    for (const [key, tile] of this.projectors) {
      const status = state[key]?.status ?? "world";
      const down = Boolean(state.vitals?.displays.find(({ name }) => name === tile.name)?.down);
      tile.remark.textContent = down ? "down" : status === "world" ? "" : SHOWING.get(status);
      tile.figure.classList.toggle("error", down);
    }
    this.closeup.focalId = state.status?.focal_id;
    if (changed.camera_warnings) {
      const messages = changed.camera_warnings.flatMap(([, own]) => own);
      fill("camera-warnings", messages.map((message) => element("p", "alert warning", message)));
    }
    if (changed.view) showView(changed.view);
    if ("trouble" in changed) announce("trouble", changed.trouble && `These pictures are old, or missing. ${changed.trouble}`);
    if (state.vitals) this.#judgeCameras(state, state.vitals.own_s);
  }

  #judgeCameras(state, nowS) {
    this.#liveSinceS = document.hidden ? null : (this.#liveSinceS ?? nowS);
    for (const [key, tile] of this.cameras) {
      const stale = nowS - Math.max(state[key]?.heard_s ?? 0, this.#liveSinceS ?? nowS) > STALE_S;
      const warnings = new Map(state.camera_warnings).get(tile.name)?.length;
      const enlarged = tile.name === this.closeup.name;
      const blobs = stale ? "no new images" : state[key] && plural(state[key].blobs, "blob");
      tile.figure.classList.toggle("error", stale);
      tile.figure.classList.toggle("warning", !stale && Boolean(warnings));
      tile.figure.ariaPressed = enlarged;
      tile.remark.textContent = [blobs, warnings && plural(warnings, "warning")].filter(Boolean).join(", ");
      if (enlarged) byId("closeup-stale").hidden = !stale;
    }
  }
}

function showView({ image, status, heading_rad }) {
  byId("view").src = image;
  byId("view").parentElement.classList.remove("loading");
  say("showing", status === "world" ? "all round its eye" : `safe background: ${SHOWING.get(status)}`);
  byId("heading").hidden = !known(heading_rad);
  byId("heading").style.left = `${50 - (50 * heading_rad) / Math.PI}%`;
}
