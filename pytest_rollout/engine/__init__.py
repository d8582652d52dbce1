"""The one closed loop: clock, slots, dwell and endings."""
