"""The baselines of the paper's Table 3. docs/method.md says what was assumed about each."""

from lgss_jax.experiments.baselines.fitting import NAMES, Baseline, fit_baseline

__all__ = ["NAMES", "Baseline", "fit_baseline"]
