export { createLayouter, type Layouter } from "./layouter";
export { locate } from "./locate";
export { chooseOpening, LEGIBLE, OVERVIEW } from "./opening";
export type * from "./scene";
