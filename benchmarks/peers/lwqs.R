# CPU seconds of lwqs, in one direction and with no permutations. Argument: the data.
library(gWQS)
library(lwqs)
pdf(NULL)
visits <- read.csv(commandArgs(trailingOnly = TRUE)[1])
each_bin <- list(formula = y ~ wqs + sex + iq + ses, data = visits, mix_name = paste0("x", 1:15),
                 b1_pos = TRUE, b = 100, q = 10, validation = 0, family = "gaussian", seed = 1)
spent <- system.time(lwqs(visits, "time", each_bin, outcome = "y", ID = "id"))
cat("\n", sum(spent[1:2]))
