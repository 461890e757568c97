"""Running `tracelode-mpi` on this machine, with no traffic beyond loopback."""

import shutil
from pathlib import Path

import pytest

from support.program import ENVIRONMENT, RELEASE, SANITIZER_STATUS, run

needs_mpi = pytest.mark.skipif(
    not shutil.which("mpirun") or not Path(f"{RELEASE}-mpi").exists(), reason="there is no MPI"
)
MPI_ENVIRONMENT = {
    **ENVIRONMENT,
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:detect_leaks=0",  # Open MPI keeps much
    "HOME": str(Path.home()),  # Open MPI 5 does not start without it
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def mpi_command(ranks):
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]


def run_ranks(ranks, *words, program=RELEASE, **options):
    launcher, *before = mpi_command(ranks)
    return run(*before, f"{program}-mpi", *words, program=launcher, env=MPI_ENVIRONMENT, **options)
