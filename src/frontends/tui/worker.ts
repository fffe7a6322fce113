import { messageOf } from "../../util/errors.ts";
import type { Submission } from "./editor/editor.ts";
import { Activity, TICK_MS } from "./status/activity.ts";
import type { Ui } from "./ui.ts";

/** Does one thing that the user asked for at a time, and holds what they send meanwhile. */
export class Worker {
  readonly waiting: Submission[] = [];
  readonly #ui: Ui;
  readonly #start: (submission: Submission) => void;
  #current: { controller: AbortController; activity: Activity } | undefined;

  constructor(ui: Ui, start: (submission: Submission) => void) {
    this.#ui = ui;
    this.#start = start;
  }

  /** Undefined when idle. */
  get activity(): Activity | undefined {
    return this.#current?.activity;
  }

  /** False if there was nothing left to stop. */
  interrupt(): boolean {
    const controller = this.#current?.controller;
    if (!controller || controller.signal.aborted) return false;
    controller.abort();
    return true;
  }

  async run(work: (signal: AbortSignal) => Promise<void>, doing = "Working"): Promise<void> {
    const { screen, transcript, dialogs, editor } = this.#ui;
    const controller = new AbortController();
    const { signal } = controller;
    this.#current = { controller, activity: new Activity(doing) };
    const ticker = setInterval(() => dialogs.current ?? screen.refresh(), TICK_MS);
    try {
      await work(signal);
    } catch (error) {
      transcript.note(signal.aborted ? "Interrupted." : messageOf(error), signal.aborted ? "info" : "error");
    }
    clearInterval(ticker);
    this.#current = undefined;
    screen.refresh();
    // Someone who stops the work wants to think again before more of it starts.
    const returned = signal.aborted ? this.waiting.splice(0) : [];
    if (returned.length > 0) editor.giveBack(returned.map(({ text }) => text).join("\n"));
    const next = this.waiting.shift();
    if (next) this.#start(next);
    else this.#ui.ringIfAway();
  }
}
