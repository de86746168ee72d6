// The sliders, buttons and handles. Each reports a change of settings, and shows the current ones.

import { DataPanel } from "playground/panels";
import { LIMITS, largestBatch } from "playground/settings";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const rounded = (pair, [low, high]) => pair.map((v) => Number(Math.min(Math.max(v, low), high).toFixed(2)));

// The step's slider counts notches, evenly spaced in the logarithm.
const NOTCHES_PER_DECADE = 20;
const toNotch = (step) => Math.round(NOTCHES_PER_DECADE * Math.log10(step));
const fromNotch = (notch) => Number((10 ** (notch / NOTCHES_PER_DECADE)).toPrecision(2));

export class Controls {
  dragging = false;

  /** `change` takes the settings that changed; `commit` is called when a gesture is over. */
  constructor(root, panels, { change, commit }) {
    Object.assign(this, { root, panels, change, commit });
    this.form = root.querySelector("form");
    this.fields = this.form.elements;
    this.pointHandles = [];
    for (const name of ["step", "batch", "momentum"]) {
      const [min, max] = name === "step" ? LIMITS.step.map(toNotch) : LIMITS[name];
      Object.assign(this.fields[name], { min, max });
    }
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", ({ target }) => change({ [target.name]: this.#read(target) }));
    this.form.addEventListener("change", commit);
    this.fields.add.addEventListener("click", () => this.#setPoints([...this.settings.points, this.#newPoint()]));
    this.fields.remove.addEventListener("click", () => this.#setPoints(this.settings.points.slice(0, -1)));
    this.startHandle = this.#handle(panels.cloud, "start", () => this.settings.start, (to) => {
      change({ start: rounded(to, LIMITS.start) });
    });
  }

  show(settings, stabilityLimit) {
    const { fields } = this;
    this.settings = settings;
    for (const name of ["loss", "sampling", "batch", "momentum"]) fields[name].value = settings[name];
    fields.step.value = toNotch(settings.step);
    fields.step.setAttribute("aria-valuetext", settings.step);
    fields.extrapolate.checked = settings.extrapolate;
    fields.batch.disabled = largestBatch(settings) === 1;
    fields.remove.disabled = settings.points.length === LIMITS.rows[0];
    fields.add.disabled = settings.points.length === LIMITS.rows[1];
    for (const name of ["step", "batch", "momentum"]) fields[`${name}-value`].textContent = settings[name];

    const [low, high] = LIMITS.step.map(Math.log);
    const stablePart = stabilityLimit ? (Math.log(stabilityLimit) - low) / (high - low) : 1;
    fields.step.style.setProperty("--stable", Math.min(Math.max(stablePart, 0), 1));

    while (this.pointHandles.length > settings.points.length) this.pointHandles.pop().remove();
    while (this.pointHandles.length < settings.points.length) this.#addPointHandle(this.pointHandles.length);
    this.startHandle.setAttribute("aria-label", `Start, at ${settings.start.join(", ")}. Arrow keys move it.`);
    settings.points.forEach(([x, y], i) => {
      const where = settings.loss === "logistic" ? `${x}, with label ${Number(y > 0)}` : `${x}, ${y}`;
      this.pointHandles[i].setAttribute("aria-label", `Point ${i + 1}, at ${where}. Arrow keys move it.`);
    });
  }

  /** Put the handles where the panels, which may have moved, now show their positions. */
  placeHandles() {
    // As shares of the picture, which a printer scales without asking for it to be drawn again.
    const put = (handle, plot, at) => {
      const [x, y] = plot.toPixels(at);
      Object.assign(handle.style, { left: `${(100 * x) / plot.width}%`, top: `${(100 * y) / plot.height}%` });
    };
    const { points, loss, start } = this.settings;
    put(this.startHandle, this.panels.cloud, start);
    for (const [i, point] of points.entries()) {
      put(this.pointHandles[i], this.panels.data, DataPanel.place(point, loss));
    }
  }

  #read({ name, type, value, checked }) {
    if (name === "step") return fromNotch(value);
    return { range: Number(value), checkbox: checked, radio: value }[type];
  }

  #setPoints(points) {
    this.change({ points });
    this.commit();
  }

  /** In the widest gap between the points, and on alternate sides. */
  #newPoint() {
    const { points } = this.settings;
    const xs = [...LIMITS.points, ...points.map(([x]) => x)].sort((a, b) => a - b);
    const gaps = xs.slice(1).map((x, i) => x - xs[i]);
    const widest = gaps.indexOf(Math.max(...gaps));
    return rounded([xs[widest] + gaps[widest] / 2, (-1) ** points.length], LIMITS.points);
  }

  #addPointHandle(i) {
    const position = () => DataPanel.place(this.settings.points[i], this.settings.loss);
    const move = ([x, y], arrow) => {
      const { points, loss } = this.settings;
      // A label flips with one press, and a point that keeps its label remembers its height.
      const side = arrow?.[1] || y;
      const flips = side > 0 !== points[i][1] > 0;
      const height = loss !== "logistic" ? y : flips ? Math.sign(side) : points[i][1];
      this.change({ points: points.with(i, rounded([x, height], LIMITS.points)) });
    };
    this.pointHandles.push(this.#handle(this.panels.data, "point", position, move));
  }

  /** A button over a panel, which the pointer or the arrow keys move. */
  #handle(panel, kind, position, move) {
    const handle = Object.assign(document.createElement("button"), { type: "button", className: `handle ${kind}` });
    panel.canvas.parentElement.append(handle);
    let grip; // from the finger to the handle's centre, so that the handle does not jump
    const pointer = (event) => {
      const { left, top } = panel.canvas.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    handle.addEventListener("pointerdown", (event) => {
      handle.setPointerCapture(event.pointerId);
      grip = panel.toPixels(position()).map((value, i) => value - pointer(event)[i]);
      this.dragging = true;
    });
    handle.addEventListener("pointermove", (event) => {
      if (!grip) return;
      const inside = (value, i) => Math.min(Math.max(value + grip[i], 0), [panel.width, panel.height][i]);
      move(panel.fromPixels(pointer(event).map(inside)));
    });
    handle.addEventListener("lostpointercapture", () => {
      grip = null;
      this.dragging = false;
      this.commit();
    });
    handle.addEventListener("keydown", (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return;
      event.preventDefault();
      event.stopPropagation(); // the book turns the page on an arrow key
      move(position().map((value, i) => value + arrow[i] * (event.shiftKey ? 0.5 : 0.1)), arrow);
      this.commit();
    });
    return handle;
  }
}
