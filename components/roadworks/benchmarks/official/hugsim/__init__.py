"""HUGSIM: closed loop in Gaussian reconstructions of four data sets."""
