"""The stored messages of the attacks' views, for `renew.py`."""

from tests.views.subjects import SHIP, model
from vitdemo.attacks.closeup import closeup as attack_photo
from vitdemo.attacks.plan import plan_attack, plan_photo
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.transfer import transfer
from vitdemo.data.labelled import open_set
from vitdemo.data.samples import CIFAR10
from vitdemo.progress import finish
from vitdemo.views.closeup import Closeup
from vitdemo.views.robustness import Robustness
from vitdemo.views.transfer import Transfer


def robustness():
    plan = plan_attack(model(), open_set(CIFAR10).sample(5), AttackSettings())
    return Robustness.of(plan, finish(attack_set(plan)))


def closeup():
    plan = plan_photo(model(), SHIP, AttackSettings())
    (outcome,) = finish(attack_set(plan)).outcomes
    return Closeup.of(finish(attack_photo(plan, plan.items[0], outcome)), None, "ship")


def transferred():
    images, names = open_set(CIFAR10).sample(10), ("cifar10-vit", "cifar10-vit-robust")
    plans = [plan_attack(model(name), images, AttackSettings()) for name in names]
    return Transfer.of(finish(transfer(plans, range(11), attack_set)))


MESSAGES = {"closeup": closeup, "robustness": robustness, "transfer": transferred}
