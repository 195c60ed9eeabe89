// A 3D view of lines and dots, in metres with z up. Dragging orbits; with Shift, the right
// button or two fingers it pans. The wheel and a pinch zoom to the pointer.
// It draws on a 2D canvas, so it needs no GPU and leaves the projectors' one alone.

const DISTANCE_RADII = 4;
const MARGIN = 1.2;
const CLICK_PX = 4;
const KEY_PAN_PX = 40;
const LABEL_PX = 13;
const LABEL_ROWS = [-1, 1, -2, 2, -3, 3, -4, 4];
const ZOOMS = [0.3, 200];
const KEY_TURNS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_ZOOMS = { "+": 1.1, "=": 1.1, "-": 1 / 1.1 };

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class OrbitView {
  /** Called with the canvas's x and y, in CSS pixels, for a click that was no drag and no second. */
  onClick = () => {};
  azimuthRad = -1.1;
  elevationRad = 0.5;
  zoom = 1;
  /** The point that stays put while the view orbits. By default, what is in the view's middle. */
  pivotM = null;
  #panPx = [0, 0];
  #layers = [];
  #centreM = [0, 0, 0];
  #distanceM = DISTANCE_RADII;
  #halfViewM = [1, 1];

  /** Give the canvas its size, and its `touch-action`, with CSS. */
  constructor(canvas) {
    this.canvas = canvas;
    canvas.tabIndex = 0;
    new ResizeObserver(() => this.draw()).observe(canvas);
    this.#listen();
  }

  /** Fits a box in the view; or, if `round`, the upright cylinder inside it. */
  frame(lowerM, upperM, round = false) {
    const [x, y, z] = lowerM.map((low, axis) => (upperM[axis] - low) / 2);
    const across = round ? Math.min(x, y) : Math.hypot(x, y);
    const high = z * Math.cos(this.elevationRad) + across * Math.abs(Math.sin(this.elevationRad));
    this.#centreM = lowerM.map((low, axis) => (low + upperM[axis]) / 2);
    this.#distanceM = DISTANCE_RADII * Math.hypot(across, z);
    this.#halfViewM = [MARGIN * across, MARGIN * high];
  }

  /** Puts a point in the view's middle; with null, the centre of what was framed. */
  lookAt(pointM, zoom) {
    this.zoom = clamp(zoom, ...ZOOMS);
    this.#keep(pointM ?? this.#centreM, this.#middle());
    this.draw();
  }

  /** Moves the pivot, and the view with it. */
  follow(pointM) {
    this.#keep(pointM, this.project(this.pivotM));
    this.pivotM = pointM;
  }

  /**
   * Draws layers in order, and keeps them for when the view moves. `points` is x, y, z, x, y...
   *   {kind: "lines", points, colour, alpha, size_px}  each pair of points is a segment
   *   {kind: "path", points, colour, alpha, size_px}   one line through them all
   *   {kind: "dots", points, colour, alpha, size_px or size_m}   the size is a diameter
   *   {kind: "labels", points, colour, texts}   each gives way to those before it
   */
  draw(layers = this.#layers) {
    this.#layers = layers;
    const { canvas } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    pen.font = `${LABEL_PX}px system-ui, sans-serif`;
    const camera = this.#camera();
    const taken = [];
    for (const layer of layers) paint(pen, camera, layer, taken);
  }

  /** [x, y, pixels per metre there], or null behind the camera. */
  project(pointM) {
    return project(this.#camera(), ...pointM);
  }

  /** The point at height `zM` under a pixel, or null if that plane is not there. */
  pointAt(x, y, zM) {
    const { eye, right, up, forward, focalPx, middle } = this.#camera();
    const ray = forward.map(
      (ahead, axis) => ahead * focalPx + right[axis] * (x - middle[0]) - up[axis] * (y - middle[1]),
    );
    const along = (zM - eye[2]) / ray[2];
    if (!(along > 0 && along < Infinity)) return null;
    return [eye[0] + along * ray[0], eye[1] + along * ray[1], zM];
  }

  #camera() {
    const [sinA, cosA] = [Math.sin(this.azimuthRad), Math.cos(this.azimuthRad)];
    const [sinE, cosE] = [Math.sin(this.elevationRad), Math.cos(this.elevationRad)];
    const forward = [-cosE * cosA, -cosE * sinA, -sinE];
    const distanceM = this.#distanceM;
    const middle = this.#middle();
    return {
      eye: this.#centreM.map((centre, axis) => centre - distanceM * forward[axis]),
      right: [-sinA, cosA, 0],
      up: [-sinE * cosA, -sinE * sinA, cosE],
      forward,
      focalPx: this.zoom * distanceM * Math.min(...middle.map((px, axis) => px / this.#halfViewM[axis])),
      middle: middle.map((px, axis) => px + this.#panPx[axis]),
    };
  }

  #middle() {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  /** Pans so that a point is at that pixel. */
  #keep(pointM, atPx) {
    const now = this.project(pointM);
    if (now && atPx) this.#panPx = this.#panPx.map((px, axis) => px + atPx[axis] - now[axis]);
  }

  #orbit(leftRad, upRad) {
    const { right, up, focalPx } = this.#camera();
    const [x, y] = this.#panPx.map((px) => (px * this.#distanceM) / focalPx);
    const pivotM = this.pivotM ?? this.#centreM.map((m, axis) => m - x * right[axis] + y * up[axis]);
    const before = this.project(pivotM);
    this.azimuthRad += leftRad;
    this.elevationRad = clamp(this.elevationRad + upRad, -Math.PI / 2, Math.PI / 2);
    this.#keep(pivotM, before);
    this.draw();
  }

  /** Magnifies about the pixel `from`, and moves what is there to the pixel `to`. */
  #slide(from, to, factor = 1) {
    const zoom = clamp(this.zoom * factor, ...ZOOMS);
    this.#panPx = this.#middle().map(
      (middle, axis) => to[axis] - middle + ((middle + this.#panPx[axis] - from[axis]) * zoom) / this.zoom,
    );
    this.zoom = zoom;
    this.draw();
  }

  #listen() {
    const { canvas } = this;
    const pressed = new Map();
    const place = (event) => [event.offsetX, event.offsetY];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    const halfway = (a, b) => a.map((px, axis) => (px + b[axis]) / 2);
    let dragged = false;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      pressed.set(event.pointerId, place(event));
      dragged = pressed.size > 1;
    });
    canvas.addEventListener("pointermove", (event) => {
      const [from, to] = [pressed.get(event.pointerId), place(event)];
      if (!from || (!dragged && apart(from, to) < CLICK_PX)) return;
      dragged = true;
      pressed.set(event.pointerId, to);
      const other = [...pressed.values()].find((each) => each !== to);
      if (other) this.#slide(halfway(from, other), halfway(to, other), apart(to, other) / apart(from, other) || 1);
      else if (event.shiftKey || event.buttons !== 1) this.#slide(from, to);
      else this.#orbit((from[0] - to[0]) / 150, (to[1] - from[1]) / 150);
    });
    for (const end of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(end, (event) => pressed.delete(event.pointerId));
    }
    canvas.addEventListener("click", (event) => !dragged && event.detail < 2 && this.onClick(...place(event)));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#slide(place(event), place(event), 1.15 ** -Math.sign(event.deltaY));
    });
    canvas.addEventListener("keydown", (event) => {
      const [turn, zoom, middle] = [KEY_TURNS[event.key], KEY_ZOOMS[event.key], this.#middle()];
      if (!(turn || zoom) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      if (zoom) this.#slide(middle, middle, zoom);
      else if (event.shiftKey) this.#slide([0, 0], [KEY_PAN_PX * turn[0], -KEY_PAN_PX * turn[1]]);
      else this.#orbit(turn[0] / 10, turn[1] / 10);
    });
  }
}

function project({ eye, right, up, forward, focalPx, middle }, x, y, z) {
  const offset = [x - eye[0], y - eye[1], z - eye[2]];
  const scale = focalPx / dot(offset, forward);
  if (!(scale > 0 && scale < Infinity)) return null;
  return [middle[0] + scale * dot(offset, right), middle[1] - scale * dot(offset, up), scale];
}

/** Writes beside a pixel, in the nearest place that is not yet `taken`. */
function label(pen, text, [x, y], taken) {
  const width = pen.measureText(text).width;
  const places = LABEL_ROWS.flatMap((row) =>
    [x + 6, x - 6 - width].map((left) => ({ left, right: left + width, foot: y + 5 + row * LABEL_PX })),
  );
  const meet = (a, b) => a.left < b.right + 3 && b.left < a.right + 3 && Math.abs(a.foot - b.foot) < LABEL_PX - 1;
  const place = places.find((each) => !taken.some((other) => meet(each, other))) ?? places[0];
  taken.push(place);
  Object.assign(pen, { strokeStyle: "#0b0f14", lineWidth: 3, lineJoin: "round" });
  pen.strokeText(text, place.left, place.foot);
  pen.fillText(text, place.left, place.foot);
}

function paint(pen, camera, { kind, points, colour, alpha = 1, size_px = 1, size_m, texts }, taken) {
  pen.globalAlpha = alpha;
  pen.fillStyle = pen.strokeStyle = colour;
  pen.lineWidth = size_px;
  pen.beginPath();
  let last = null;
  for (let index = 0; 3 * index < points.length; index++) {
    const at = project(camera, points[3 * index], points[3 * index + 1], points[3 * index + 2]);
    if (at && kind === "labels") {
      label(pen, texts[index], at, taken);
    } else if (at && kind === "dots") {
      pen.beginPath();
      pen.arc(at[0], at[1], (size_m ? size_m * at[2] : size_px) / 2, 0, 2 * Math.PI);
      pen.fill();
    } else if (at && last && (kind === "path" || index % 2)) {
      pen.moveTo(last[0], last[1]);
      pen.lineTo(at[0], at[1]);
    }
    last = at;
  }
  if (kind === "lines" || kind === "path") pen.stroke();
}
