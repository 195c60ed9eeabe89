// The enlarged camera: its whole image, and a magnified crop of each animal. An image and its
// marks come in one answer, so they cannot fall out of step.

import { byId, element, known, plural, say } from "./dom.js";
import { drawPicture } from "./marks.js";

const EVERY_MS = 100;
const PATIENCE_MS = 5000;
const MAX_CROPS = 12;
const LEAST_SIDE_PX = 24;
const CROP_PX = 192;
const MAX_CROP_PX = 384;

export class Closeup {
  /** The camera's, or null while none is enlarged. */
  name = null;
  focalId = null;
  #picture = null;
  #visit = null;
  #sides = new Map();
  #opener = null;

  constructor(rig) {
    this.rig = rig;
    byId("close-closeup").onclick = () => this.open(null);
    byId("closeup").addEventListener("keydown", ({ key }) => key === "Escape" && this.open(null));
    byId("fit").onchange = () => this.#draw();
    addEventListener("resize", () => this.#draw());
  }

  /** On closing, the keyboard's focus goes back to the `opener`. */
  open(name, opener = this.#opener) {
    this.#opener = opener;
    this.name = name;
    this.#picture = null;
    this.#visit = name === null ? null : { name, since: "" };
    byId("closeup").hidden = name === null;
    byId("hold").checked = false;
    say("closeup-name", name);
    this.#draw();
    if (!this.#visit) return opener?.focus();
    byId("closeup").focus({ preventScroll: true });
    byId("closeup").scrollIntoView();
    this.#poll(this.#visit);
  }

  async #poll(visit) {
    while (visit === this.#visit) {
      const wanted = () => visit === this.#visit && !document.hidden && !byId("hold").checked;
      // The page says elsewhere if the dashboard does not answer.
      const picture = wanted() && (await fetchPicture(visit).catch(() => null));
      if (picture && wanted()) {
        const first = !this.#picture;
        this.#picture = picture;
        this.#draw();
        if (first) byId("closeup").scrollIntoView();
      }
      await new Promise((wake) => setTimeout(wake, EVERY_MS));
    }
  }

  #draw() {
    const picture = this.#picture;
    byId("closeup-body").hidden = !picture;
    if (!picture) return say("closeup-facts", "waiting for an image");
    const { width, height } = picture.image;
    const room = byId("whole").parentElement;
    const fitting = Math.min(room.clientWidth / width, parseFloat(getComputedStyle(room).maxHeight) / height);
    const zoom = byId("fit").checked ? fitting : 1;
    drawPicture(byId("whole"), picture, { left: 0, top: 0, width, height, zoom }, this.focalId);

    const subjects = this.#subjects();
    const shown = subjects.slice(0, MAX_CROPS);
    const none = element("p", "soft", "Nothing was found in this image.");
    byId("crops").replaceChildren(...(shown.length ? shown.map((subject) => this.#crop(subject)) : [none]));
    const keys = new Set(shown.map(({ key }) => key));
    for (const key of this.#sides.keys()) if (!keys.has(key)) this.#sides.delete(key);
    say("closeup-facts", [
      `${width} × ${height} px at ${(100 * zoom).toFixed(0)}%`,
      known(picture.frame) ? `frame ${picture.frame}` : "no tracks came for this image",
      plural(picture.blob_count, "blob"),
      ...(subjects.length > shown.length ? [`crops of the first ${shown.length}`] : []),
    ].join(" · "));
  }

  /** The focal animal, the other animals, doubtful tracks, and then blobs that have no track. */
  #subjects() {
    const { animals, blobs, frame } = this.#picture;
    const rank = ({ id, doubtful }) => (id === this.focalId ? 0 : doubtful ? 2 : 1);
    const tracked = [...animals].sort((a, b) => rank(a) - rank(b) || a.id - b.id).map((animal) => {
      const { id, doubtful, head } = animal;
      const blob = blobs[animal.blob];
      const title = doubtful ? `Track ${id}` : id === this.focalId ? `Focal animal ${id}` : `Animal ${id}`;
      const remarks = [doubtful && "doubtful", !blob && "no blob here", blob && !head && !doubtful && "no head"];
      return { key: id, ...(blob ?? animal), title, remark: remarks.filter(Boolean).join(", ") };
    });
    const remark = known(frame) ? "no track" : "";
    const rest = blobs.filter(({ animal }) => animal === null);
    return [...tracked, ...rest.map((blob, index) => ({ key: `blob ${index}`, ...blob, title: "Blob", remark }))];
  }

  #crop({ key, at, radius_px = 0, title, remark }) {
    // A crop keeps its size while the body fits it, or it would flicker with each step.
    const needed = Math.max(LEAST_SIDE_PX, 2.6 * radius_px);
    let side = this.#sides.get(key) ?? 0;
    if (side < needed || (side > 2 * needed && radius_px)) side = LEAST_SIDE_PX * Math.ceil(needed / LEAST_SIDE_PX);
    this.#sides.set(key, side);
    const zoom = Math.min(Math.ceil(CROP_PX / side + (side >= CROP_PX)), MAX_CROP_PX / side);
    const [left, top] = at.map((middle) => Math.round(middle + 0.5 - side / 2));
    const canvas = element("canvas");
    const region = { left, top, width: side, height: side, zoom };
    drawPicture(canvas, this.#picture, region, this.focalId, this.rig.keypoints);
    const facts = [`×${Number(zoom.toFixed(1))}`, remark].filter(Boolean).join(", ");
    const caption = element("figcaption", "", element("span", "", title), element("span", "", facts));
    return element("figure", "", canvas, caption);
  }
}

/** The camera's image with its marks, if there is a new one. */
async function fetchPicture(visit) {
  const response = await fetch(`/camera?${new URLSearchParams(visit)}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const { cursor, changed: { picture } } = await response.json();
  visit.since = cursor;
  if (!picture) return null;
  const image = Object.assign(new Image(), { src: picture.image });
  await image.decode();
  return { ...picture, image };
}
