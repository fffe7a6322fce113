export function total(prices) {
  let sum = 0;
  for (let i = 0; i < prices.length; i++) sum += prices[i];
  return sum;
}

export function dearest(prices) {
  return Math.max(...prices);
}
