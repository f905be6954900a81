// The contract between a view and its host: the part of anywidget's that the views use.

import type { CloseupChoice, CurveChoice, InsideHeadChoice, Update } from "../messages.js";

/** What a host links between the models of views that belong together. */
export interface Shared {
  /** The layer, head and query that were last chosen among the heads. */
  chosen_head: InsideHeadChoice | null;
  /** Where the epsilon slider stands. */
  epsilon: number;
  /** The curve that the Attack card shows. */
  followed: CurveChoice;
  /** The model through which the Attack card asks for its image. */
  closeups: Model<CloseupChoice> | null;
}

export interface State extends Shared {
  update: Update | null;
  /** Whether anything answers `send`. If not, a view leaves out the controls that need it. */
  has_python: boolean;
  /** Whether the tiles' close-ups can be had all the same, as in an exported site. */
  has_closeups: boolean;
}

/** What a view sends. Python validates `choice` as one of the view's dataclasses. */
export interface Sent<Choice> {
  event: "choose" | "rerun" | "stop" | "open";
  choice: Choice | null;
}

export interface Model<Choice = never> {
  /** A key that the host has not set is undefined. */
  get<Key extends keyof State>(key: Key): State[Key] | undefined;
  set<Key extends keyof State>(key: Key, value: State[Key]): void;
  on(event: `change:${keyof State}`, callback: () => void): void;
  off(event: `change:${keyof State}`, callback: () => void): void;
  send(content: Sent<Choice>): void;
}

export interface Host<Choice = never> {
  model: Model<Choice>;
  el: HTMLElement;
}

export type Cleanup = () => void;

export interface View {
  render(host: Host<unknown>): Cleanup;
}

/** A map: one value for each cell, row by row. */
export type Grid = Float32Array[];

/** Text with emphasis, as data. `false` and `null` stand for parts that are left out. */
export type Sentence = (string | { bold: string; mood?: string } | false | null)[];

export type Child = Node | string | number | false | null | undefined | Child[];

export type Attributes = {
  [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void;
} & Record<string, unknown>;

type TagOf<Selector> = Selector extends `${infer Tag}.${string}` ? Tag : Selector;

export type ElementOf<Selector> =
  TagOf<Selector> extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[TagOf<Selector>]
    : HTMLDivElement;
