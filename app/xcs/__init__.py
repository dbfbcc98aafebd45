"""The XCS scheduler: learning on one scenario, saved rules, and the experiments of its paper."""
