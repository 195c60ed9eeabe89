// How animals and blobs are marked, in the arena and over a camera's image.

const FOCAL = "#ffa94d";
const OTHERS = ["#56b4e9", "#52d08a", "#5c85ff", "#b3a6ff", "#5fd4d0"];
const DOUBTFUL = "#c9c46a";
export const BLOB = "#ff2d78";
const RING_PX = 9;
const ARROW_PX = 22;

export const colourOf = ({ id, doubtful }, focalId) =>
  doubtful ? DOUBTFUL : id === focalId ? FOCAL : OTHERS[Math.abs(id) % OTHERS.length];
export const labelOf = ({ id, doubtful }) => (doubtful ? `${id}?` : `${id}`);

/**
 * Draws a square or the whole of `picture`, from the corner [left, top] and `zoom` times as large,
 * with its marks. Lines and letters keep their size. Keypoints get `names`, if there are any.
 */
export function drawPicture(canvas, picture, { left, top, width, height, zoom }, focalId, names = []) {
  const scale = zoom * devicePixelRatio;
  Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  canvas.style.width = `${width * zoom}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { imageSmoothingEnabled: scale < 1, imageSmoothingQuality: "high" });
  const { image, blobs, animals } = picture;
  pen.drawImage(image, -left * zoom, -top * zoom, image.width * zoom, image.height * zoom);
  // Pixel centres are on whole numbers.
  const place = ([x, y]) => [(x + 0.5 - left) * zoom, (y + 0.5 - top) * zoom];
  const ringPx = Math.max(RING_PX, 5 * zoom);
  const ink = (colour, dashed) => {
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5 });
    pen.setLineDash(dashed ? [4, 3] : []);
  };

  for (const blob of blobs) {
    const animal = animals.find(({ id }) => id === blob.animal);
    ink(animal ? colourOf(animal, focalId) : BLOB, animal?.doubtful);
    if (blob.outline.length) line(pen, [...blob.outline, blob.outline[0]].map(place));
    else circle(pen, place(blob.at), blob.keypoints.length ? RING_PX : ringPx, "stroke");
    blob.keypoints.forEach((keypoint, index) => {
      if (keypoint) circle(pen, place(keypoint), 2.5, "fill");
      if (keypoint && names[index]) write(pen, names[index], place(keypoint), 4, 10);
    });
    if (blob.head && !animal) arrow(pen, place(blob.head), blob.head[2]);
  }
  for (const animal of animals) {
    const [[x, y], blob] = [place(animal.at), blobs[animal.blob]];
    ink(colourOf(animal, focalId));
    if (animal.head) arrow(pen, place(animal.head), animal.head[2]);
    if (!blob) for (const side of [-5, 5]) line(pen, [[x - 5, y - side], [x + 5, y + side]]);
    write(pen, labelOf(animal), [x, y], 0.75 * Math.max(ringPx, (blob?.radius_px ?? 0) * zoom), 14);
  }
}

function line(pen, points) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function circle(pen, [x, y], radius, how) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen[how]();
}

function arrow(pen, [x, y], rad) {
  const along = (length, turn = 0) => [x + length * Math.cos(rad + turn), y + length * Math.sin(rad + turn)];
  // Edged in black, since a body may be of any shade.
  for (const [colour, lineWidth] of [["black", 4], [pen.strokeStyle, 2]]) {
    pen.save();
    pen.setLineDash([]);
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth, lineCap: "round" });
    circle(pen, [x, y], 2 + lineWidth / 2, "fill");
    line(pen, [[x, y], along(ARROW_PX)]);
    line(pen, [along(ARROW_PX - 6, 0.25), along(ARROW_PX), along(ARROW_PX - 6, -0.25)]);
    pen.restore();
  }
}

/** Above and to the right of a point, and edged so that it reads on any floor. */
function write(pen, text, [x, y], gap, size) {
  pen.save();
  pen.setLineDash([]);
  Object.assign(pen, { font: `600 ${size}px system-ui, sans-serif`, strokeStyle: "black", lineWidth: 3, lineJoin: "round" });
  pen.strokeText(text, x + gap, y - gap);
  pen.fillText(text, x + gap, y - gap);
  pen.restore();
}
