import numpy as np

from regimecl.data.panel import Panel
from regimecl.evaluation.backtesting.notices import fairness_notices
from regimecl.federated.roster import SECTORS
from regimecl.settings import load_settings
from tests.markets import closes, long_prices


def test_the_sample_is_said_to_flatter_the_net_however_it_is_split():
    day = np.datetime64("2009-06-01")
    desks = [(Panel.of(long_prices(closes(assets, "2009", "2009"))), day) for assets in SECTORS.values()]
    whole, part = (list(fairness_notices(load_settings(), chosen, None)) for chosen in (desks, desks[1:]))
    assert len(whole) == 1 and "chosen on this sample" in whole[0] and not part
