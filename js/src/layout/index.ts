export { createLayouter, type Layouter } from "./layouter";
export { locate } from "./locate";
export { chooseOpening } from "./opening";
export type * from "./scene";
