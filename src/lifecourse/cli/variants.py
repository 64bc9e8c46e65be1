"""`lifecourse scan-variants`: scan a genotype file, print the summary, and write the results."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from lifecourse.cli import flags
from lifecourse.errors import InputError
from lifecourse.methods.latent.model import LatentTrait

if TYPE_CHECKING:
    from lifecourse.results.fit import Fit

ABOUT = "Test every variant against a latent trait, and refit the top hits."


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_data(parser, LatentTrait)
    add = parser.add_argument_group("genotypes").add_argument
    about = "a PLINK .bed file, or a table with a row per subject and a column per variant"
    add("--genotypes", type=Path, required=True, metavar="FILE", help=about)
    add("--genotype-id", metavar="COLUMN", help="the table's IDs (default: named like --subject)")
    about = "the table's variants, with their chromosomes and positions"
    add("--variant-map", type=Path, metavar="FILE", help=about)
    about = "a pedigree or a matrix (default: estimated from the genotypes)"
    add("--kinship", type=Path, metavar="FILE", help=about)
    add("--no-kinship", action="store_true", help="let only the clusters stand for relatedness")
    flags.add_model(parser, LatentTrait)
    about = "how many hits to refit (default: 5)"
    flags.add_results(parser, "results")("--top", type=int, default=5, metavar="N", help=about)
    flags.add_fitting(parser, sampled=True, jobs=True)
    parser.set_defaults(run="variants.run")


def run(arguments: Namespace) -> "Fit":
    from lifecourse.cli.inputs import build_model_and_data, fit_options
    from lifecourse.cli.output import check_out, deliver
    from lifecourse.jobs.variants.scan import scan_variants

    if arguments.no_kinship and arguments.kinship:
        raise InputError("--kinship and --no-kinship contradict each other. Leave one out.")
    model, data = build_model_and_data(arguments)
    check_out(arguments, model.result_type().TABLES)
    options = {name: getattr(arguments, name) for name in ("variant_map", "genotype_id", "top")}
    options["kinship"] = False if arguments.no_kinship else arguments.kinship
    scan = scan_variants(model, data, arguments.genotypes, **options, **fit_options(arguments))
    deliver(arguments, scan)
    return scan
