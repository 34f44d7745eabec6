touch hook-ran
