"""The benchmark: its workloads, how a run is measured, and how the figures are judged."""
