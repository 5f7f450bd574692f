"""One paper's whole analysis in one call."""

from cardioprob.studies.interactions import ipa
from cardioprob.studies.risk import risk_stratification
from cardioprob.studies.study import Study
from cardioprob.studies.vessels import vessel_counts

__all__ = ["Study", "ipa", "risk_stratification", "vessel_counts"]
