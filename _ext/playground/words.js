// What the page says about a run: which predictions hold, and why a run diverges.

export function figure(value) {
  if (!(value < 1e6)) return "over 10⁶";
  if (value < 1e-6) return "0";
  return Number(value.toPrecision(2)).toLocaleString("en", { maximumFractionDigits: 7 });
}

const OVERSHOOT = "Steps overshoot, so errors are multiplied and not damped.";

function onCloud({ settings, theory, predicted, diverged, cloud }) {
  const limit = theory.stabilityLimit?.toPrecision(3);
  if (diverged) {
    return `The chains diverged. ${OVERSHOOT} ${limit ? `Bring γ below the stability limit, ${limit}.` : "Lower γ."}`;
  }
  if (theory.isExact && !predicted.exact) {
    return `γ is past the stability limit, ${limit}. ${OVERSHOOT} The variance is infinite: no spread can be predicted.`;
  }
  if (theory.isExact && !predicted.small) {
    return `γ is too large for the small-step prediction, so only the exact spread is drawn. It becomes infinite at γ\u00a0=\u00a0${limit}.`;
  }
  if (!predicted.small) {
    const wild = theory.quadratic && cloud.miss > 10 ? ` ${OVERSHOOT}` : "";
    return `γ is too large for the small-step formulas, so nothing is predicted. The chains are still real.${wild}`;
  }
  if (theory.noiseless) return "No step is noisy here, so the cloud collapses to the point θ*.";
  if (theory.isExact) return `Least squares on independent rows has no bias. The stability limit is γ\u00a0=\u00a0${limit}.`;
  const bias = `The predicted bias is ${figure(settings.step * Math.hypot(...theory.d))}, to first order in γ.`;
  return predicted.spread ? bias : `${bias} Shuffling cancels the spread at that order, so none is drawn.`;
}

function onDoubledStep({ settings, theory, predicted, means, diverged }) {
  if (!settings.extrapolate || diverged) return "";
  if (theory.isExact ? !theory.exactCovariance(2 * settings.step) : !(means[1].miss < 10)) {
    return "The chains at 2γ are unstable, which ruins the extrapolation.";
  }
  if (theory.isExact) return "Extrapolation has no bias to remove.";
  return predicted.centres.length === 1 ? "2γ is too large to predict." : "";
}

export const verdict = (run) => `${onCloud(run)} ${onDoubledStep(run)}`.trim();
