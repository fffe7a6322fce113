export function calc(net) {
  return net * 1.25;
}
