// Undo and redo. A state is never changed in place, so states share their faces and strokes.

const MOST_STEPS = 200;

export class History {
  #past = [];
  #future = [];
  #committed;

  constructor(state, onChange) {
    this.state = this.#committed = state;
    this.onChange = onChange;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  get isDraft() {
    return this.state !== this.#committed;
  }

  get states() {
    return [...this.#past, this.#committed, ...this.#future];
  }

  get snapshot() {
    return { past: this.#past, state: this.#committed, future: this.#future };
  }

  restore({ past, state, future }) {
    [this.#past, this.#future] = [past, future];
    this.#go(state);
  }

  // A change that is still being made, such as a drag.
  draft(changes) {
    this.state = { ...this.state, ...changes };
    this.onChange();
  }

  commit(changes) {
    if (changes) this.state = { ...this.state, ...changes };
    if (this.state === this.#committed) return;
    this.#past = [...this.#past.slice(1 - MOST_STEPS), this.#committed];
    this.#future = [];
    this.#go(this.state);
  }

  // The state that undo stops at.
  begin() {
    this.#past = [];
    this.#go(this.state);
  }

  undo() {
    this.commit();
    if (!this.canUndo) return;
    this.#future.push(this.state);
    this.#go(this.#past.pop());
  }

  redo() {
    if (!this.canRedo) return;
    this.#past.push(this.#committed);
    this.#go(this.#future.pop());
  }

  #go(state) {
    this.state = this.#committed = state;
    this.onChange();
  }
}
