# CPU seconds an iteration of kmbayes, with selection.
# Arguments: the data, the formula, the iterations, and the exposures.
suppressMessages(library(bkmr))
words <- commandArgs(trailingOnly = TRUE)
table <- read.csv(words[1])
covariates <- model.matrix(as.formula(words[2]), table)[, -1]
iterations <- as.integer(words[3])
set.seed(1)
spent <- system.time(kmbayes(table$y, as.matrix(table[words[-(1:3)]]), covariates,
                             iter = iterations, varsel = TRUE, verbose = FALSE))
cat("\n", sum(spent[1:2]) / iterations)
