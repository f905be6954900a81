"""The stored messages of the attacks' views, for `renew.py`."""

from tests.views.subjects import SHIP, model
from vitdemo.attacks.closeup import closeup_of_photo
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.transfer import transfer
from vitdemo.data.labelled import open_set
from vitdemo.data.samples import CIFAR10
from vitdemo.progress import finish
from vitdemo.views.closeup import Closeup, CloseupChoice
from vitdemo.views.robustness import Robustness
from vitdemo.views.transfer import Transfer


def robustness():
    plan = plan_attack(model(), open_set(CIFAR10).sample(5), AttackSettings())
    return Robustness.of(plan, finish(attack_set(plan)))


def closeup():
    result = finish(closeup_of_photo(model(), SHIP, AttackSettings()))
    return Closeup.of(result, CloseupChoice(model="0"), "ship")


def transferred():
    images, names = open_set(CIFAR10).sample(10), ("cifar10-vit", "cifar10-vit-robust")
    plans = [plan_attack(model(name), images, AttackSettings()) for name in names]
    return Transfer.of(finish(transfer(plans, range(11), attack_set)))


MESSAGES = {"closeup": closeup, "robustness": robustness, "transfer": transferred}
