"""What a fitted model computes, in integer codes. `fitted` puts ids and rules around it."""
