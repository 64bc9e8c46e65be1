"""`lifecourse scan-variants`: scan a genotype file, print the summary, and write the results."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from lifecourse.methods.latent.model import LatentTrait

if TYPE_CHECKING:
    from lifecourse.results.fit import Fit

ABOUT = "Test every variant against a latent trait, and refit the top hits."


def add_arguments(parser: ArgumentParser) -> None:
    from lifecourse.cli.arguments import add_data, add_fitting, add_model

    add_data(parser, LatentTrait)
    add = parser.add_argument_group("genotypes").add_argument
    about = "a PLINK .bed file, or a table with a row per subject and a column per variant"
    add("--genotypes", type=Path, required=True, metavar="FILE", help=about)
    add("--genotype-id", metavar="COLUMN", help="the table's IDs (default: named like --subject)")
    about = "the table's variants, with their chromosomes and positions"
    add("--variant-map", type=Path, metavar="FILE", help=about)
    add_model(parser, LatentTrait)
    add = parser.add_argument_group("results").add_argument
    add("--out", type=Path, default="results", metavar="FOLDER", help="default: results")
    add("--top", type=int, default=5, metavar="N", help="how many hits to refit (default: 5)")
    add_fitting(parser, sampled=True)


def run(arguments: Namespace) -> "Fit":
    from lifecourse.cli.inputs import build_data, build_model, fit_options, input_files
    from lifecourse.jobs.variants.scan import scan_variants
    from lifecourse.reporting.folder import check_folder, write_folder

    model = build_model(Namespace(**vars(arguments) | {"command": "latent-trait"}))
    data = build_data(arguments, model)
    check_folder(arguments.out, input_files(arguments), model.result_type().TABLES)
    options = {name: getattr(arguments, name) for name in ("variant_map", "genotype_id", "top")}
    scan = scan_variants(model, data, arguments.genotypes, **options, **fit_options(arguments))
    write_folder(scan, scan.tables(), arguments.out)
    print(scan.summary())
    print(f"\nWrote {arguments.out / 'report.html'}, with fit.nc and a CSV file per table.")
    return scan
