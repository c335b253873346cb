// The names that the page's scripts use for types. The API's come from its own schema.
import type { components } from "../../build/api";

type Schemas = components["schemas"];

declare global {
  type Card = Schemas["Card"];
  type Cards = Schemas["Cards"];
  type Entry = Schemas["Entry"];
  type Figures = Schemas["Figures"];
  type Held = Schemas["Held"];
  type Inquiry = Schemas["Inquiry"];
  type Job = Schemas["Job"];
  type Match = Schemas["Match"];
  type Outline = Schemas["Outline"];
  type Outlines = Schemas["Outlines"];
  type Playback = Schemas["Playback"];
  type Queue = Schemas["Queue"];
  type DayReport = Schemas["Report"];
  type Summary = Schemas["Summary"];
  type Timeline = Schemas["Timeline"];
  type Undoable = Schemas["Undoable"];
  type Uploaded = Schemas["Uploaded"];
  type Watched = Schemas["Watched"];

  type Child = import("../../src/resight/web/static/base/dom.js").Child;

  interface Route {
    view: string;
    id: string;
    values: Record<string, string>;
  }

  /** What a module in views/ exports. */
  interface View<Data> {
    load(route: Route, gallery: Summary): Promise<Data>;
    draw(data: Data, route: Route, gallery: Summary): Child;
    /** Whether to load it again every second, and not only when someone edits the gallery. */
    isChanging?(data: Data): boolean;
    /** After it was loaded and drawn. `isUnasked` says that someone else's change was the cause. */
    shown?(data: Data, route: Route, isUnasked: boolean): void;
    leave?(): void;
    onKey?(event: KeyboardEvent): void;
  }
}
