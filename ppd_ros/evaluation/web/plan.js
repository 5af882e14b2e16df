// A room from above, to scale. Poses are [x, y, yaw] in the scene's frame, or null.

const SCALE_BAR = 110; // px at most
const MOST_ZOOM = 12;
let plans = 0; // so far; each needs a name for its grid

function shape(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function change(element, name, value) {
  if (element.getAttribute(name) !== value) element.setAttribute(name, value);
}

export class Plan {
  #svg;
  #world;
  #scale;
  #layers = new Map();
  #view;

  /** Fills `box`. `room` is from plan.py, and `layers` names what is drawn, from the floor up. */
  constructor(box, room, layers, { bare = false } = {}) {
    this.room = room;
    box.replaceChildren();
    box.classList.add("plan");
    this.#svg = shape(box, "svg", { role: "img", "aria-label": "Plan of the room" });
    this.#world = shape(this.#svg, "g", { transform: "scale(1 -1)" });
    shape(this.#world, "path", { class: "floor", d: room.floor });
    if (!bare) this.#measure(box);
    for (const name of layers) {
      this.#layers.set(name, { group: shape(this.#world, "g", { class: name }), items: [] });
    }
    this.fit();
  }

  /** Draws each object at its pose. `marks(index)` gives its classes. */
  objects(layer, poses, marks = () => "") {
    const { group, items } = this.#layers.get(layer);
    if (!items.length && poses.length) this.#furnish(group, items);
    items.forEach((item, index) => {
      const pose = poses[index];
      change(item, "class", pose ? `object ${marks(index)}`.trim() : "gone");
      if (pose) {
        const turn = ((pose[2] * 180) / Math.PI).toFixed(1);
        change(item, "transform", `translate(${this.#local(pose)}) rotate(${turn})`);
      }
    });
  }

  /** Draws each of `lines`, a list of points. `owner(index)` gives the object whose colour it has. */
  lines(layer, lines, owner) {
    this.#repeat(layer, "path", lines, (item, points, index) => {
      change(item, "d", this.#path(points));
      change(item, "color", this.typeOf(owner(index)).color);
    });
  }

  /** Draws each of `areas`, a list of rings of points. */
  areas(layer, areas) {
    this.#repeat(layer, "path", areas, (item, rings) => {
      change(item, "d", rings.map((ring) => this.#path(ring, "Z")).join(""));
    });
  }

  /** Draws each of `discs`: [x, y, radius]. */
  discs(layer, discs) {
    this.#repeat(layer, "circle", discs, (item, disc) => {
      change(item, "transform", `translate(${this.#local(disc)})`);
      change(item, "r", String(disc[2]));
    });
  }

  /** Draws each of `badges`, {at, text, kind}, at a size that zooming does not change. */
  badges(layer, badges) {
    this.#repeat(layer, "g", badges, (item, { at, text, kind }) => {
      if (!item.firstChild) {
        shape(item, "circle", { r: 9 });
        shape(item, "text", { y: 4.3 });
      }
      change(item, "class", kind);
      change(item, "transform", `translate(${this.#local(at)}) scale(${this.pixel} ${-this.pixel})`);
      if (item.lastChild.textContent !== text) item.lastChild.textContent = text;
    });
  }

  typeOf(index) {
    return this.room.types[this.room.objects[index].type];
  }

  /** The point of the room under a pointer. */
  pointAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
      this.#world.getScreenCTM().inverse(),
    );
    return [x + this.room.origin[0], y + this.room.origin[1]];
  }

  fit() {
    this.#look([0, 0, ...this.room.size]);
  }

  /** Magnifies by `factor` about the point `about`, and shifts the room by `shift` [m]. */
  zoom(factor, about, shift = [0, 0]) {
    const { origin, size } = this.room;
    const zoom = Math.min(Math.max((size[0] / this.#view[2]) * factor, 1), MOST_ZOOM);
    const extent = size.map((length) => length / zoom);
    const corner = [0, 1].map((axis) => {
      const fixed = about ? about[axis] - origin[axis] : this.#view[axis] + this.#view[axis + 2] / 2;
      const moved = fixed - ((fixed - this.#view[axis]) * extent[0]) / this.#view[2] - shift[axis];
      return Math.min(Math.max(moved, 0), size[axis] - extent[axis]);
    });
    this.#look([...corner, ...extent]);
  }

  #look(view) {
    const [x, y, width, height] = (this.#view = view);
    this.#svg.setAttribute("viewBox", `${x} ${-y - height} ${width} ${height}`);
    if (this.#scale) this.#rescale();
  }

  #rescale() {
    const { clientWidth, clientHeight } = this.#svg;
    if (!clientWidth && this.pixel) return; // hidden for now
    /** Metres of the room in one pixel. */
    this.pixel = Math.max(this.#view[2] / (clientWidth || 1), this.#view[3] / (clientHeight || 1));
    const most = SCALE_BAR * this.pixel;
    const decade = 10 ** Math.floor(Math.log10(most));
    const metres = decade * [5, 2, 1].find((step) => step * decade <= most * 1.000001);
    this.#scale.style.width = `${metres / this.pixel}px`;
    this.#scale.textContent = `${Number(metres.toPrecision(1))} m`;
  }

  /** A grid of metres on the floor, and a scale bar. */
  #measure(box) {
    const [x, y] = this.room.origin.map((value) => -value % 1);
    const id = `grid-${plans++}`;
    const size = { width: 1, height: 1, patternUnits: "userSpaceOnUse" };
    shape(shape(this.#world, "pattern", { id, x, y, ...size }), "path", {
      class: "grid",
      d: "M0,0H1V1H0Z",
    });
    shape(this.#world, "path", { d: this.room.floor, fill: `url(#${id})` });
    this.#scale = box.appendChild(document.createElement("div"));
    this.#scale.className = "scale";
    new ResizeObserver(() => this.#rescale()).observe(box);
  }

  #furnish(group, items) {
    const lowFirst = [...this.room.objects.keys()];
    lowFirst.sort((one, other) => this.typeOf(one).top - this.typeOf(other).top);
    for (const index of lowFirst) {
      const { color, levels, arrow } = this.typeOf(index);
      const { name } = this.room.objects[index];
      const item = (items[index] = shape(group, "g", { color, "data-name": name }));
      shape(item, "title").textContent = name;
      for (const { path, raised } of levels) {
        shape(item, "path", { d: path, class: raised ? "body raised" : "body" });
      }
      if (arrow) shape(item, "path", { d: arrow, class: "arrow" });
    }
  }

  #repeat(layer, tag, values, draw) {
    const { group, items } = this.#layers.get(layer);
    while (items.length > values.length) items.pop().remove();
    values.forEach((value, index) => draw((items[index] ??= shape(group, tag)), value, index));
  }

  #path(points, end = "") {
    return points.length ? `M${points.map((point) => this.#local(point)).join(" ")}${end}` : "";
  }

  #local([x, y]) {
    return `${(x - this.room.origin[0]).toFixed(3)},${(y - this.room.origin[1]).toFixed(3)}`;
  }
}
