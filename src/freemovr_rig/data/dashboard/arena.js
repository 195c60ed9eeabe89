// The animals' last seconds, in 3D.

import { OrbitView } from "/shared/orbit.js";
import { byId, plural, say } from "./dom.js";
import { colourOf, labelOf } from "./marks.js";

const VIEWPOINTS = { slant: [-1.1, 0.5], top: [-Math.PI / 2, Math.PI / 2], side: [-Math.PI / 2, 0] };
const FADES = 6;
const STALE_MS = 3000;
const MAX_LABELS = 12;
const POINTER_SHARE = 0.07;

export class Arena {
  #samples = [];
  #heardMs = -Infinity;
  #stale = false;

  constructor(rig) {
    this.rig = rig;
    this.view = new OrbitView(byId("arena"));
    this.view.frame(rig.lower_m, rig.upper_m);
    this.view.zoom = 1.05;
    byId("viewpoints").onclick = ({ target }) => {
      if (!target.dataset.view) return;
      [this.view.azimuthRad, this.view.elevationRad] = VIEWPOINTS[target.dataset.view];
      this.view.lookAt(null, 1.05);
    };
  }

  /**
   * Each sample is [time, animals, heads], and each animal [id, x, y, z, and its velocity].
   * A head is {id, doubtful}, with {at, ahead} if it was seen.
   */
  add(samples, focalId) {
    if (samples.length) {
      const newestS = samples.at(-1)[0];
      const recent = ([timeS]) => timeS <= newestS && timeS > newestS - this.rig.trail_s;
      this.#samples = [...this.#samples, ...samples].filter(recent);
      this.#heardMs = performance.now();
    }
    const stale = performance.now() - this.#heardMs > STALE_MS;
    if (samples.length || stale !== this.#stale) this.#draw(stale ? [0, [], []] : this.#samples.at(-1), focalId);
    this.#stale = stale;
    if (stale) say("animals", "no tracks are arriving");
  }

  #draw([, animals, heads], focalId) {
    const headOf = new Map(heads.map((head) => [head.id, head]));
    const colour = (id) => colourOf(headOf.get(id) ?? { id }, focalId);
    const layers = [...this.#room(), ...this.#trails(colour)];
    for (const [id, x, y, z] of animals) {
      const own = { colour: colour(id), points: [x, y, z] };
      const foot = [x, y, this.rig.lower_m[2]];
      layers.push(
        { ...own, kind: "lines", points: [x, y, z, ...foot], alpha: 0.35 },
        { ...own, kind: "dots", points: foot, size_px: 4, alpha: 0.35 },
        { ...own, kind: "dots", size_px: id === focalId ? 10 : 7 },
      );
      const head = headOf.get(id) ?? { id };
      if (head.at) layers.push(...this.#pointer([x, y, z], head, own.colour));
      if (animals.length <= MAX_LABELS || id === focalId) layers.push({ ...own, kind: "labels", texts: [labelOf(head)] });
    }
    this.view.draw(layers);
    const doubtful = heads.filter((head) => head.doubtful).length;
    const doubts = doubtful ? `, ${plural(doubtful, "doubtful track")}` : "";
    say("animals", plural(animals.length - doubtful, "animal") + doubts);
    const focal = animals.find(([id]) => id === focalId);
    const place = focal?.slice(1, 4).map((m) => (100 * m).toFixed(1)).join(", ");
    const speed = focal && (100 * Math.hypot(...focal.slice(4))).toFixed(1);
    say("focal", focal ? `Focal animal ${focalId}: ${speed} cm/s, at ${place} cm` : "");
    this.#explainEye(focal ? [focal] : animals.filter(([id]) => !headOf.get(id)?.doubtful), headOf);
  }

  /** From the tracked point to the head, and on the way that the head points. */
  #pointer(place, { at, ahead }, colour) {
    const { lower_m: lower, upper_m: upper } = this.rig;
    const lengthM = POINTER_SHARE * Math.hypot(...upper.map((high, axis) => high - lower[axis]));
    const left = [-ahead[1], ahead[0], 0];
    const point = (forward, aside) => at.map((m, axis) => m + lengthM * (forward * ahead[axis] + aside * left[axis]));
    return [
      { kind: "path", points: [...place, ...at], colour, size_px: 4 },
      { kind: "path", points: [...at, ...point(1, 0)], colour: "white", size_px: 1.5 },
      { kind: "path", points: [...point(0.75, 0.15), ...point(1, 0), ...point(0.75, -0.15)], colour: "white", size_px: 1.5 },
      { kind: "dots", points: at, colour: "white", size_px: 5 },
    ];
  }

  #explainEye(animals, headOf) {
    const { uses_head, offset } = this.rig.eye;
    const headless = animals.filter(([id]) => !headOf.get(id)?.at).length;
    const point = offset ? "the tracked point plus eye.offset_m" : "only the tracked point";
    let text = "The eye is at the head.";
    if (!uses_head) text = `The eye is ${point}, as the rig file asks.`;
    else if (headless === animals.length) text = `No head is seen, so the eye is ${point}.`;
    else if (headless) text = `For ${headless} of ${animals.length} animals no head is seen, so the eye is ${point}.`;
    say("eye", animals.length ? text : "");
    byId("eye").className = uses_head && headless ? "warning" : "";
  }

  #room() {
    const { lower_m: lower, upper_m: upper, wireframe_m } = this.rig;
    const [x, y, z] = [(lower[0] + upper[0]) / 2, (lower[1] + upper[1]) / 2, lower[2]];
    const tips = [[upper[0], y, z], [x, upper[1], z]];
    return [
      { kind: "lines", points: wireframe_m, colour: "#44546a" },
      { kind: "lines", points: tips.flatMap((tip) => [x, y, z, ...tip]), colour: "#2a3441" },
      { kind: "labels", points: tips.flat(), texts: ["+x", "+y"], colour: "#93a1b2" },
    ];
  }

  /** In pieces, the older the fainter. */
  #trails(colour) {
    const newestS = this.#samples.at(-1)?.[0];
    const [layers, latest] = [[], new Map()];
    for (const [timeS, animals] of this.#samples) {
      const alpha = 1 - Math.floor((FADES * (newestS - timeS)) / this.rig.trail_s) / FADES;
      for (const [id, x, y, z] of animals) {
        latest.get(id)?.points.push(x, y, z);
        if (latest.get(id)?.alpha !== alpha) {
          latest.set(id, { kind: "path", points: [x, y, z], colour: colour(id), alpha, size_px: 2 });
          layers.push(latest.get(id));
        }
      }
    }
    return layers;
  }
}
