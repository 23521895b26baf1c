export { locate } from "./locate";
export type * from "./scene";
