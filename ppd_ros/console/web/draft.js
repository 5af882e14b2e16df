// A layout that is being drawn: a pose or null for each object, with undo. It outlasts the page.

const MOST_UNDONE = 200;

export class Draft {
  past = [];
  future = [];

  constructor(room) {
    this.room = room;
    this.key = `draft of ${room.objects.map(({ name }) => name)}`;
    this.poses = JSON.parse(localStorage.getItem(this.key)) ?? room.objects.map(() => null);
  }

  get isKept() {
    return localStorage.getItem(this.key) !== null;
  }

  /** Begins one step of undo, and returns a function that sets the poses, as often as needed. */
  begin() {
    let before = this.poses;
    return (poses) => {
      if (before) [this.past, this.future] = [[...this.past.slice(-MOST_UNDONE), before], []];
      before = null;
      this.#set(poses);
    };
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  forget() {
    localStorage.removeItem(this.key);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.poses);
    this.#set(from.pop());
  }

  #set(poses) {
    this.poses = poses;
    localStorage.setItem(this.key, JSON.stringify(poses));
  }
}
