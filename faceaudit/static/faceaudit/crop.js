// The crop editor. Dragging the square moves the crop, and dragging its corner handle resizes and rotates it.
const canvas = document.getElementById("canvas");
const square = document.getElementById("square");
const cornerHandle = document.getElementById("corner");
const previewImage = document.getElementById("crop-preview");
const inputs = Object.fromEntries(
  ["left", "top", "side", "angle"].map((name) => [name, document.getElementById(`id_${name}`)]),
);

function readCrop() {
  return Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, Number(input.value)]));
}

function writeCrop(crop) {
  for (const [name, input] of Object.entries(inputs)) {
    input.value = crop[name].toFixed(name === "angle" ? 1 : 0);
  }
}

function getCentre({ left, top, side }) {
  return { x: left + side / 2, y: top + side / 2 };
}

// Returns the pointer's position in image pixels.
function getImagePoint(event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
}

function toPolar(point, centre) {
  const dx = point.x - centre.x;
  const dy = point.y - centre.y;
  return { radius: Math.hypot(dx, dy), degrees: (Math.atan2(dy, dx) * 180) / Math.PI };
}

function translateCrop(crop, startPoint, point) {
  return { ...crop, left: crop.left + point.x - startPoint.x, top: crop.top + point.y - startPoint.y };
}

// Scales and rotates `crop` about its centre, so that `startPoint` moves to `point`.
function scaleAndRotateCrop(crop, startPoint, point) {
  const centre = getCentre(crop);
  const start = toPolar(startPoint, centre);
  const end = toPolar(point, centre);
  const side = (crop.side * end.radius) / start.radius;
  // Wrapped to [-180, 180).
  const angle = ((crop.angle + end.degrees - start.degrees + 540) % 360) - 180;
  return { left: centre.x - side / 2, top: centre.y - side / 2, side, angle };
}

function drawSquare() {
  const crop = readCrop();
  const { x, y } = getCentre(crop);
  square.setAttribute("transform", `translate(${x} ${y}) rotate(${crop.angle}) scale(${crop.side})`);
}

function updatePreview() {
  const { left, top, side, angle } = readCrop();
  previewImage.src = `${previewImage.dataset.url}&crop=${left},${top},${side},${angle}`;
}

function startDrag(startEvent) {
  const startCrop = readCrop();
  const startPoint = getImagePoint(startEvent);
  const isResizing = startEvent.target === cornerHandle;
  square.setPointerCapture(startEvent.pointerId);
  square.onpointermove = (event) => {
    const point = getImagePoint(event);
    if (isResizing) {
      writeCrop(scaleAndRotateCrop(startCrop, startPoint, point));
    } else {
      writeCrop(translateCrop(startCrop, startPoint, point));
    }
    drawSquare();
  };
}

function endDrag() {
  square.onpointermove = null;
  updatePreview();
}

square.addEventListener("pointerdown", startDrag);
square.addEventListener("lostpointercapture", endDrag);
for (const input of Object.values(inputs)) {
  input.addEventListener("input", drawSquare);
  input.addEventListener("change", updatePreview);
}
drawSquare();
updatePreview();
