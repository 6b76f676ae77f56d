# The public API. Tools read this file, and `__init__.py` loads each name from it on first use.

from . import grouping as grouping
from . import losses as losses
from . import metrics as metrics
from . import models as models
from .config import load_config as load_config
from .data.prepared import prepare as prepare
from .errors import InputError as InputError
from .experiments.baselines import fit_baseline as fit_baseline
from .experiments.crossval import cross_validate as cross_validate
from .experiments.demonstration import demo as demo
from .experiments.runner import run_experiment as run_experiment
from .exports.formats import export as export
from .features.extraction import extract as extract
from .film import Film as Film
from .labelling.export import export_labels as export_labels
from .labelling.server import review as review
from .labelling.votes import agreement as agreement
from .metrics import score as score
from .retrieval.evaluation import evaluate_search as evaluate_search
from .retrieval.indexing import index_video as index_video
from .retrieval.indexing import remove_video as remove_video
from .retrieval.queries import Searcher as Searcher
from .retrieval.queries import search as search
from .retrieval.ranking import Ranking as Ranking
from .retrieval.sheet import contact_sheet as contact_sheet
from .scenes.model import SceneModel as SceneModel
from .scenes.pytorch_checkpoint import import_checkpoint as import_checkpoint
from .segmentation import Scenes as Scenes
from .segmentation import segment as segment
from .shots.detect import detect_shots as detect_shots
from .shots.lists import read_shot_list as read_shot_list
from .shots.transitions import Shots as Shots
from .shots.transitions import score_shots as score_shots
from .synthetic.features import synthetic_film as synthetic_film
from .training.evaluation import evaluate as evaluate
from .training.hosts import join_hosts as join_hosts
from .training.model_card import export_model as export_model
from .training.run import train as train

__version__: str
