"""AlpaSim's two tracks: Physical AI, rendered by NuRec, and nuPlan, rendered by MTGS."""
