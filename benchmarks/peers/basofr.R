# CPU seconds for 20,000 iterations of the authors' sampler, whose last 10,000 curves are written.
# Arguments: their repository, the data, and the file to write.
suppressMessages({
  library(fda)
  library(BayesLogit)
  library(MASS)
  library(Matrix)
})
words <- commandArgs(trailingOnly = TRUE)
source(file.path(words[1], "helper_functions/dhs_sampling.R"))
# Their sampler is one stretch of a longer script, and reads X, y, n, K and S.
script <- readLines(file.path(words[1], "helper_functions/Sim_BASOFR_BLISS_LP_P.R"))
first <- grep("MCMC for the BASOFR", script)[1]
sampler <- parse(text = script[first:(grep("MCMC for the Local P-spline", script)[1] - 1)])

table <- read.csv(words[2])
K <- 53
basis <- create.bspline.basis(c(0, 1), nbasis = K, norder = 4)
splines <- eval.basis(seq(0, 1, 0.01), basis)
scores <- t(solve(crossprod(splines), t(as.matrix(table[, -1]) %*% splines)))
X <- cbind(1, scores %*% eval.penalty(basis, 0, c(0, 1)))
y <- table$y
n <- length(y)
S <- 20000
set.seed(1)
spent <- system.time(eval(sampler))
write.csv(tail(MCMC.BASOFR$B.post, S / 2)[, -1] %*% t(splines), words[3], row.names = FALSE)
cat("\n", sum(spent[1:2]))
