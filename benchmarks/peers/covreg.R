# CPU seconds an iteration of covreg at rank 2.
# Arguments: the data, the outcomes, the mean, the covariance and the number of iterations.
library(covreg)
words <- commandArgs(trailingOnly = TRUE)
mean <- as.formula(sprintf("cbind(%s) ~ %s", words[2], words[3]))
iterations <- as.integer(words[5])
spent <- system.time(covreg.mcmc(mean, reformulate(words[4]), read.csv(words[1]), R = 2,
                                 niter = iterations, nthin = 1, verb = FALSE))
cat("\n", sum(spent[1:2]) / iterations)
