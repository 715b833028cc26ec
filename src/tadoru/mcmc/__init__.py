"""What every sampler uses: the driver, the Metropolis test, random draws and the verdict."""
