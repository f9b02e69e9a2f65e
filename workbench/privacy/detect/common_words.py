"""English words that turn up in name fields, and also everywhere in prose and code."""

# Words that are also people's names.
AMBIGUOUS = frozenset(
    """will may mark bill page price long young white black brown green gray grey rose grace hope
    art max min sum day case field key read rich frank pat sue don rob ray dawn joy love best
    little short small strong west north south east king park hill wood stone bell cook hall lane
    low new news post power rule can down grant chase march april june august summer winter spring
    block branch bridge close cross early fast free good house just large light
    lock more pool rush rust ruby sharp swift sun top tree
    true wall watch well wise dev job link""".split()  # noqa: SIM905
)
# Words that stand in for a name in test data and in service accounts.
NOT_NAMES = frozenset(
    """the and not for all any one two three some other another this that your our with from
    test tests testing tester demo sample example dummy fake mock temp foo bar baz qux hello world
    user users admin administrator root guest anonymous unknown deleted former none null nobody
    name first last middle full given family display login username email mail id
    support sales info team system default main data value total status customer contact owner
    manager member service project account author editor viewer reader writer reviewer operator
    developer engineer agent assistant client server worker runner builder build release
    deploy deployment staging production prod local remote public private internal external
    access action active alert api app application array auth auto automation backup base batch
    beta billing body bot browser buffer button cache call change channel check class cloud
    cluster code command comment commit company config connection console content context control
    core count create current custom dashboard database date debug delete description device
    docs document domain done element empty end entry error event exception export false feature
    file filter final flag form format function generic global group handler header help home host
    image import index input integration invalid issue item label length level library limit
    line list load log logger machine management map merge message method mode model module
    monitor network next node note notification number object old open option order output package
    parent password patch path pending person pipeline platform plugin policy port process product
    profile property provider proxy query queue record reply report request resource response result
    return review role row run schema script search secret security select session set setting
    settings setup shared site size source staff start state step storage stream string super
    sync table tag target task template text time title token tool type unit update upload
    valid version view web widget window work workflow""".split()  # noqa: SIM905
)
COMMON_WORDS = AMBIGUOUS | NOT_NAMES
