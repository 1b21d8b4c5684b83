export { IntOrString } from './int-or-string.js';
export type { ObjectSchema } from './object-schema.js';
export { compareQuantities, parseQuantity, Quantity } from './quantity.js';
