// Gradio gives `element` and `trigger`. The canvas is replaced after each stroke, so the
// listener is on the element around it.
element.addEventListener("pointerdown", (first) => {
  const canvas = first.target.closest("svg");
  if (!canvas || first.button) return;
  const line = canvas.appendChild(document.createElementNS(canvas.namespaceURI, "polyline"));
  const points = [];
  const share = (value) => Math.min(1, Math.max(0, value));
  const extend = (event) => {
    const box = canvas.getBoundingClientRect();
    points.push([
      share((event.clientX - box.left) / box.width),
      share((event.clientY - box.top) / box.height),
    ]);
    line.setAttribute("points", points.flat().map((value) => 100 * value).join(" "));
  };
  first.preventDefault(); // the phrase box keeps the keyboard
  canvas.setPointerCapture(first.pointerId);
  extend(first);
  canvas.onpointermove = extend;
  canvas.onpointerup = canvas.onpointercancel = (last) => {
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
    line.remove();
    if (last.type === "pointerup") trigger("input", { points });
  };
});
