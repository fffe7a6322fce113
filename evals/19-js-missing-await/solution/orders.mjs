import { stockOf } from "./warehouse.mjs";

export async function canShip(item, wanted) {
  const stock = await stockOf(item);
  return stock >= wanted;
}
