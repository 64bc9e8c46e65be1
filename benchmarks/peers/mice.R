# CPU seconds of mice, with its fits and pooling. Arguments: the data and the number of imputations.
library(mice)
words <- commandArgs(trailingOnly = TRUE)
adults <- read.csv(words[1], stringsAsFactors = TRUE, na.strings = "")
adults <- with(adults, data.frame(acr = log(acr), glucose = log(glucose), age, gender, bmi, sbp,
                                  education, race, dbp))
spent <- system.time({
  imputed <- mice(adults, m = as.integer(words[2]), seed = 1, printFlag = FALSE)
  pool(with(imputed, lm(acr ~ age + gender + bmi + sbp + glucose + education)))
})
cat("\n", sum(spent[1:2]))
