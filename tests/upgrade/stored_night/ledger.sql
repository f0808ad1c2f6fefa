BEGIN TRANSACTION;
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    key TEXT UNIQUE,
    lasting INTEGER NOT NULL,
    ts REAL NOT NULL,
    event TEXT NOT NULL,
    slug TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    pending INTEGER NOT NULL,
    delivered TEXT NOT NULL DEFAULT '',
    problem TEXT NOT NULL DEFAULT ''
);
INSERT INTO "alerts" VALUES(1,'fell 5838bd30-122c-4e5e-97ba-592a1dc015e8-138520/287/1799079307',0,1799079324.3534303,'died','kept','stopped','the machine restarted; see `ccs restore --last`',0,'0f21b50c79aa ','');
INSERT INTO "alerts" VALUES(2,'question 1',0,1799079334.0597756,'question','kept','','question 1 waits for you (not from a worker); see `ccs inbox`',0,'0f21b50c79aa ','');
INSERT INTO "alerts" VALUES(3,'died fallen d288b279a187dc3c:801',0,1799079340.5639331,'died','fallen','stopped','claude was killed; run `ccs restore --yes fallen`',0,'0f21b50c79aa ','');
INSERT INTO "alerts" VALUES(4,NULL,0,1799079357.9510968,'failed','halted-1','failed','API server error',0,'0f21b50c79aa ','');
CREATE TABLE epochs (
    number INTEGER PRIMARY KEY,
    epoch TEXT NOT NULL UNIQUE
);
INSERT INTO "epochs" VALUES(1,'5838bd30-122c-4e5e-97ba-592a1dc015e8-138520/287/1799079307');
INSERT INTO "epochs" VALUES(2,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323');
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    ts REAL NOT NULL,
    slug TEXT NOT NULL,
    event TEXT NOT NULL,
    detail TEXT NOT NULL,
    data TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,1799079307.7535243,'hub','started','','{"sessionId":"30c308ce-8db2-49cb-8b1a-d8720b0333bf"}');
INSERT INTO "events" VALUES(2,1799079307.786765,'hub','state','idle','{"state":"idle","since":1799079307.543}');
INSERT INTO "events" VALUES(3,1799079319.3759215,'','updated','0.0.1.dev137-e3dfc027ce1a -> 0.0.1.dev138-d52e9e034581','{}');
INSERT INTO "events" VALUES(4,1799079319.9032023,'hub','state','working','{"state":"working","since":1799079319.9031494}');
INSERT INTO "events" VALUES(5,1799079320.1682456,'hub','state','idle','{"state":"idle","since":1799079320.1682}');
INSERT INTO "events" VALUES(6,1799079321.036541,'kept','started','','{"sessionId":"858677d0-655c-4e5c-8267-494124617a1f"}');
INSERT INTO "events" VALUES(7,1799079321.2320893,'kept','state','working','{"state":"working","since":1799079321.2320447}');
INSERT INTO "events" VALUES(8,1799079321.438454,'kept','state','idle','{"state":"idle","since":1799079321.438408}');
INSERT INTO "events" VALUES(9,1799079324.3209236,'hub','started','','{"sessionId":"30c308ce-8db2-49cb-8b1a-d8720b0333bf"}');
INSERT INTO "events" VALUES(10,1799079324.3262627,'kept','died','','{"sessionId":"858677d0-655c-4e5c-8267-494124617a1f"}');
INSERT INTO "events" VALUES(11,1799079324.3493452,'kept','state','stopped: died','{"state":"stopped","since":1799079324.2643917}');
INSERT INTO "events" VALUES(12,1799079324.3535194,'kept','alert','died: the machine restarted; see `ccs restore --last`','{"kind":"died","reason":"the machine restarted; see `ccs restore --last`"}');
INSERT INTO "events" VALUES(13,1799079324.7923305,'kept','state','starting','{"state":"starting","since":1799079324.7728233}');
INSERT INTO "events" VALUES(14,1799079325.3348918,'kept','restored','','{"sessionId":"858677d0-655c-4e5c-8267-494124617a1f"}');
INSERT INTO "events" VALUES(15,1799079325.3477035,'hub','restore-on-boot','1 of 1 sessions are back','{}');
INSERT INTO "events" VALUES(16,1799079325.49673,'kept','state','working','{"state":"working","since":1799079325.4966717}');
INSERT INTO "events" VALUES(17,1799079326.0996664,'kept','closed','restart','{"sessionId":"858677d0-655c-4e5c-8267-494124617a1f"}');
INSERT INTO "events" VALUES(18,1799079326.401508,'kept','state','idle','{"state":"idle","since":1799079326.4014482}');
INSERT INTO "events" VALUES(19,1799079326.816245,'kept','state','stopped: closed (restart)','{"state":"stopped","since":1799079326.8161936}');
INSERT INTO "events" VALUES(20,1799079331.7617881,'kept','state','starting','{"state":"starting","since":1799079331.5711074}');
INSERT INTO "events" VALUES(21,1799079332.5536325,'kept','restored','','{"sessionId":"858677d0-655c-4e5c-8267-494124617a1f"}');
INSERT INTO "events" VALUES(22,1799079333.0113516,'kept','state','working','{"state":"working","since":1799079333.0113044}');
INSERT INTO "events" VALUES(23,1799079333.2578297,'kept','state','idle','{"state":"idle","since":1799079333.2577813}');
INSERT INTO "events" VALUES(24,1799079333.6359744,'kept','state','working','{"state":"working","since":1799079333.6359272}');
INSERT INTO "events" VALUES(25,1799079334.0596292,'kept','asked','question 1: Drop the old table?','{}');
INSERT INTO "events" VALUES(26,1799079334.0598404,'kept','alert','question: question 1 waits for you (not from a worker); see `ccs inbox`','{"kind":"question","reason":"question 1 waits for you (not from a worker); see `ccs inbox`"}');
INSERT INTO "events" VALUES(27,1799079334.2982643,'kept','state','idle','{"state":"idle","since":1799079334.298207}');
INSERT INTO "events" VALUES(28,1799079335.4165585,'closed','started','','{"sessionId":"f51e5105-d0e1-4b71-8507-351a036d75eb"}');
INSERT INTO "events" VALUES(29,1799079335.6696978,'closed','state','working','{"state":"working","since":1799079335.6696472}');
INSERT INTO "events" VALUES(30,1799079336.200944,'closed','state','idle','{"state":"idle","since":1799079336.2008939}');
INSERT INTO "events" VALUES(31,1799079336.5430355,'closed','state','working','{"state":"working","since":1799079336.542924}');
INSERT INTO "events" VALUES(32,1799079337.146121,'closed','closed','kill','{"sessionId":"f51e5105-d0e1-4b71-8507-351a036d75eb"}');
INSERT INTO "events" VALUES(33,1799079337.4331,'closed','state','idle','{"state":"idle","since":1799079337.4330463}');
INSERT INTO "events" VALUES(34,1799079337.8463354,'closed','state','stopped: closed (kill)','{"state":"stopped","since":1799079337.8462868}');
INSERT INTO "events" VALUES(35,1799079338.1073647,'fallen','state','starting','{"state":"starting","since":1799079338.0327036}');
INSERT INTO "events" VALUES(36,1799079338.615712,'fallen','started','','{"sessionId":"41c4d2f0-8bfd-4d57-8df2-fc1b1903379e"}');
INSERT INTO "events" VALUES(37,1799079338.9539557,'fallen','state','working','{"state":"working","since":1799079338.9539}');
INSERT INTO "events" VALUES(38,1799079339.367389,'fallen','state','idle','{"state":"idle","since":1799079339.3673413}');
INSERT INTO "events" VALUES(39,1799079339.8157556,'fallen','cleared','','{"sessionId":"cade3b99-3da7-44f3-86e2-b570d3a390e7","previousSessionId":"41c4d2f0-8bfd-4d57-8df2-fc1b1903379e"}');
INSERT INTO "events" VALUES(40,1799079340.0904777,'fallen','state','working','{"state":"working","since":1799079340.0904303}');
INSERT INTO "events" VALUES(41,1799079340.346199,'fallen','state','failed: API server error','{"state":"failed","since":1799079340.346148}');
INSERT INTO "events" VALUES(42,1799079340.5085642,'fallen','died','','{"sessionId":"cade3b99-3da7-44f3-86e2-b570d3a390e7"}');
INSERT INTO "events" VALUES(43,1799079340.5640132,'fallen','alert','died: claude was killed; run `ccs restore --yes fallen`','{"kind":"died","reason":"claude was killed; run `ccs restore --yes fallen`"}');
INSERT INTO "events" VALUES(44,1799079341.2388184,'shop','state','starting','{"state":"starting","since":1799079340.640803}');
INSERT INTO "events" VALUES(45,1799079341.4222493,'shop','started','','{"sessionId":"a50a2844-a15f-4010-8ce1-51ca7ec765b5"}');
INSERT INTO "events" VALUES(46,1799079341.7701547,'shop','state','idle','{"state":"idle","since":1799079341.229}');
INSERT INTO "events" VALUES(47,1799079342.3032453,'shop--fix','state','starting','{"state":"starting","since":1799079341.837313}');
INSERT INTO "events" VALUES(48,1799079342.5236273,'shop--fix','started','','{"sessionId":"0c3b8fe9-0dcd-4864-8db4-8c5bfc9133bd"}');
INSERT INTO "events" VALUES(49,1799079342.8320122,'shop--fix','state','idle','{"state":"idle","since":1799079342.3}');
INSERT INTO "events" VALUES(50,1799079343.352461,'tmp-5568647a','state','starting','{"state":"starting","since":1799079342.819958}');
INSERT INTO "events" VALUES(51,1799079343.5798056,'tmp-5568647a','started','','{"sessionId":"519bf477-9a9a-4714-8ff7-686689a9d4ab"}');
INSERT INTO "events" VALUES(52,1799079343.9094543,'tmp-5568647a','state','idle','{"state":"idle","since":1799079343.359}');
INSERT INTO "events" VALUES(53,1799079344.4591043,'first-1','relay-started','in ~/first','{"relay":"first"}');
INSERT INTO "events" VALUES(54,1799079345.0027595,'first-1','state','starting','{"state":"starting","since":1799079344.488944}');
INSERT INTO "events" VALUES(55,1799079345.2769203,'first-1','started','','{"sessionId":"8d65d73b-4931-49ff-8a2c-89f60e57a27c"}');
INSERT INTO "events" VALUES(56,1799079345.3208525,'first-1','state','working','{"state":"working","since":1799079345.3207939}');
INSERT INTO "events" VALUES(57,1799079346.0649672,'first-1','asked','question 2: Tabs or spaces?','{}');
INSERT INTO "events" VALUES(58,1799079346.4339986,'first-1','round-started','round 1 has its kick','{"relay":"first"}');
INSERT INTO "events" VALUES(59,1799079346.5488207,'first-1','state','idle','{"state":"idle","since":1799079346.5487435}');
INSERT INTO "events" VALUES(60,1799079347.0424242,'hub','state','working','{"state":"working","since":1799079347.042361}');
INSERT INTO "events" VALUES(61,1799079347.8263083,'first-1','replied','question 2, by hub: Spaces.','{}');
INSERT INTO "events" VALUES(62,1799079348.3160493,'first-1','state','working','{"state":"working","since":1799079348.3160064}');
INSERT INTO "events" VALUES(63,1799079348.7887127,'hub','state','idle','{"state":"idle","since":1799079348.7886477}');
INSERT INTO "events" VALUES(64,1799079348.9712622,'first-1','handed-on','@ROOT@/home/u/first/handoff','{"relay":"first"}');
INSERT INTO "events" VALUES(65,1799079349.3233669,'first-1','state','idle','{"state":"idle","since":1799079349.3233194}');
INSERT INTO "events" VALUES(66,1799079349.6575723,'first-1','check','passed','{"relay":"first"}');
INSERT INTO "events" VALUES(67,1799079349.6930954,'first-1','round-ended','round 1 is accepted','{"relay":"first"}');
INSERT INTO "events" VALUES(68,1799079349.7684052,'first-1','closed','relay','{"sessionId":"8d65d73b-4931-49ff-8a2c-89f60e57a27c"}');
INSERT INTO "events" VALUES(69,1799079349.8454823,'first-1','state','stopped: closed (relay)','{"state":"stopped","since":1799079349.7681649}');
INSERT INTO "events" VALUES(70,1799079350.7682061,'first-2','state','starting','{"state":"starting","since":1799079350.2637577}');
INSERT INTO "events" VALUES(71,1799079350.7763472,'hub','state','working','{"state":"working","since":1799079350.686}');
INSERT INTO "events" VALUES(72,1799079351.0162013,'hub','state','idle','{"state":"idle","since":1799079351.0161533}');
INSERT INTO "events" VALUES(73,1799079351.5355623,'first-2','started','','{"sessionId":"77d882ad-e9b6-476c-8845-625a0af538ca"}');
INSERT INTO "events" VALUES(74,1799079351.57892,'first-2','state','working','{"state":"working","since":1799079351.49}');
INSERT INTO "events" VALUES(75,1799079352.095166,'first-2','round-started','round 2 has its kick','{"relay":"first"}');
INSERT INTO "events" VALUES(76,1799079352.4056878,'first-2','handed-on','the job is done','{"relay":"first"}');
INSERT INTO "events" VALUES(77,1799079352.7356558,'first-2','state','idle','{"state":"idle","since":1799079352.735605}');
INSERT INTO "events" VALUES(78,1799079353.0309052,'first-2','check','passed','{"relay":"first"}');
INSERT INTO "events" VALUES(79,1799079353.0615182,'first-2','round-ended','round 2 is accepted','{"relay":"first"}');
INSERT INTO "events" VALUES(80,1799079353.1105497,'first-2','closed','relay','{"sessionId":"77d882ad-e9b6-476c-8845-625a0af538ca"}');
INSERT INTO "events" VALUES(81,1799079353.1963863,'first-2','state','stopped: closed (relay)','{"state":"stopped","since":1799079353.1962745}');
INSERT INTO "events" VALUES(82,1799079353.3663912,'first-2','relay-done','first-2 says that the job is done','{"relay":"first"}');
INSERT INTO "events" VALUES(83,1799079354.0300727,'hub','state','working','{"state":"working","since":1799079354.030027}');
INSERT INTO "events" VALUES(84,1799079354.212225,'hub','state','idle','{"state":"idle","since":1799079354.212173}');
INSERT INTO "events" VALUES(85,1799079354.4171195,'hub','state','working','{"state":"working","since":1799079354.4170716}');
INSERT INTO "events" VALUES(86,1799079354.6288362,'hub','state','idle','{"state":"idle","since":1799079354.6287777}');
INSERT INTO "events" VALUES(87,1799079355.5257952,'halted-1','relay-started','in ~/halted','{"relay":"halted"}');
INSERT INTO "events" VALUES(88,1799079355.6396298,'fallen','state','stopped: died','{"state":"stopped","since":1799079340.346148}');
INSERT INTO "events" VALUES(89,1799079357.018039,'halted-1','started','','{"sessionId":"57472379-9f79-47eb-8aef-8e2b457bc15a"}');
INSERT INTO "events" VALUES(90,1799079357.0646973,'halted-1','state','idle','{"state":"idle","since":1799079356.554}');
INSERT INTO "events" VALUES(91,1799079357.0968142,'halted-1','state','working','{"state":"working","since":1799079357.0967596}');
INSERT INTO "events" VALUES(92,1799079357.5223563,'halted-1','state','failed: API server error','{"state":"failed","since":1799079357.5223014}');
INSERT INTO "events" VALUES(93,1799079357.9512386,'halted-1','alert','failed: API server error','{"kind":"failed","reason":"API server error"}');
INSERT INTO "events" VALUES(94,1799079358.0595286,'halted-1','round-started','round 1 has its kick','{"relay":"halted"}');
INSERT INTO "events" VALUES(95,1799079358.6631172,'halted-1','relay-stopped','the person asked for it','{"relay":"halted","by":"the person"}');
INSERT INTO "events" VALUES(96,1799079359.246484,'halted-1','closed','relay','{"sessionId":"57472379-9f79-47eb-8aef-8e2b457bc15a"}');
INSERT INTO "events" VALUES(97,1799079359.3682733,'halted-1','state','stopped: closed (relay)','{"state":"stopped","since":1799079359.368219}');
INSERT INTO "events" VALUES(98,1799079360.8193994,'second-1','relay-started','in ~/second','{"relay":"second"}');
INSERT INTO "events" VALUES(99,1799079362.3350296,'second-1','started','','{"sessionId":"0e918051-ecb4-4bb7-801b-65f035ded99e"}');
INSERT INTO "events" VALUES(100,1799079362.3925638,'second-1','state','idle','{"state":"idle","since":1799079361.848}');
INSERT INTO "events" VALUES(101,1799079362.4462998,'second-1','state','working','{"state":"working","since":1799079362.4462545}');
INSERT INTO "events" VALUES(102,1799079363.3198013,'second-1','handed-on','@ROOT@/home/u/second/handoff','{"relay":"second"}');
INSERT INTO "events" VALUES(103,1799079363.7734926,'second-1','state','idle','{"state":"idle","since":1799079363.7734356}');
INSERT INTO "events" VALUES(104,1799079364.0352666,'second-1','round-started','round 1 has its kick','{"relay":"second"}');
INSERT INTO "events" VALUES(105,1799079364.1807675,'second-1','check','passed','{"relay":"second"}');
INSERT INTO "events" VALUES(106,1799079364.2478054,'second-1','round-ended','round 1 is accepted','{"relay":"second"}');
INSERT INTO "events" VALUES(107,1799079364.3012607,'second-1','closed','relay','{"sessionId":"0e918051-ecb4-4bb7-801b-65f035ded99e"}');
INSERT INTO "events" VALUES(108,1799079364.4320176,'second-1','state','stopped: closed (relay)','{"state":"stopped","since":1799079364.431969}');
INSERT INTO "events" VALUES(109,1799079365.4234433,'hub','state','working','{"state":"working","since":1799079365.4233959}');
INSERT INTO "events" VALUES(110,1799079365.726811,'hub','state','idle','{"state":"idle","since":1799079365.7267537}');
INSERT INTO "events" VALUES(111,1799079366.1268628,'second-2','started','','{"sessionId":"e48de090-9381-452e-8273-600101464ded"}');
INSERT INTO "events" VALUES(112,1799079366.175759,'second-2','state','working','{"state":"working","since":1799079366.102}');
INSERT INTO "events" VALUES(113,1799079366.549699,'hub','died','','{"sessionId":"30c308ce-8db2-49cb-8b1a-d8720b0333bf"}');
INSERT INTO "events" VALUES(114,1799079366.5750678,'hub','state','stopped: died','{"state":"stopped","since":1799079366.5308828}');
INSERT INTO "events" VALUES(115,1799079366.5874844,'second-2','round-started','round 2 has its kick','{"relay":"second"}');
INSERT INTO "events" VALUES(116,1799079368.3797839,'hub','started','','{"sessionId":"30c308ce-8db2-49cb-8b1a-d8720b0333bf"}');
INSERT INTO "events" VALUES(117,1799079368.4276206,'hub','state','idle','{"state":"idle","since":1799079368.086}');
INSERT INTO "events" VALUES(118,1799079369.1096509,'hub','died','','{"sessionId":"30c308ce-8db2-49cb-8b1a-d8720b0333bf"}');
INSERT INTO "events" VALUES(119,1799079369.1244307,'hub','state','stopped: died','{"state":"stopped","since":1799079368.086}');
INSERT INTO "events" VALUES(120,1799079401.0354052,'hub','started','','{"sessionId":"30c308ce-8db2-49cb-8b1a-d8720b0333bf"}');
INSERT INTO "events" VALUES(121,1799079401.07718,'hub','state','idle','{"state":"idle","since":1799079400.342}');
CREATE TABLE letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    relay TEXT NOT NULL,
    slug TEXT NOT NULL,
    question INTEGER NOT NULL,
    sender TEXT NOT NULL,
    text TEXT NOT NULL,
    written_at REAL NOT NULL,
    tries INTEGER NOT NULL,
    state TEXT NOT NULL
);
INSERT INTO "letters" VALUES(1,'question','','hub',2,'first-1','Question 2 from first-1: Tabs or spaces?

If it is yours to decide, run `ccs reply 2 "ANSWER"`; if it is the person''s, run `ccs inbox --hold 2`. After 15 minutes it goes to the person by itself.',1799079346.0651963,0,'accepted');
INSERT INTO "letters" VALUES(2,'answer','325c547bfccb','first-1',2,'hub','Answer to question 2, from hub: Spaces.

first-1 had asked: Tabs or spaces?',1799079347.8265803,0,'accepted');
INSERT INTO "letters" VALUES(3,'news','','hub',0,'relay','Relay first: round 1 (first-1) has ended and passed the check. Review its handoff: @ROOT@/home/u/first/handoff
The relay does not wait for you. If it must not go on, run `ccs relay stop first`.',1799079349.6929064,0,'accepted');
INSERT INTO "letters" VALUES(4,'news','','hub',0,'relay','Relay first: round 2 (first-2) has ended and passed the check. It named no handoff file; its folder is @ROOT@/home/u/first
It says that the job is done.',1799079353.0613286,0,'accepted');
INSERT INTO "letters" VALUES(5,'news','','hub',0,'relay','Relay first is done: first-2 says that the job is done.',1799079353.3663266,0,'accepted');
INSERT INTO "letters" VALUES(6,'news','','hub',0,'relay','Relay second: round 1 (second-1) has ended and passed the check. Review its handoff: @ROOT@/home/u/second/handoff
The relay does not wait for you. If it must not go on, run `ccs relay stop second`.',1799079364.2349486,0,'accepted');
CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    slug TEXT NOT NULL,
    sender TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    length INTEGER NOT NULL,
    sent_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    delivery TEXT NOT NULL,
    outcome TEXT NOT NULL,
    trace TEXT NOT NULL
);
INSERT INTO "messages" VALUES('9c39717f1e','kept','user','prompt','SAY 日本語 and ''quotes''',20,1799079332.8489134,1799079333.4428039,'accepted','done','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%1", "buffer": "ccs-835fbe04e97ae794", "pid": 670, "start": "143374", "cwd": "@ROOT@/home/u/work", "session_id": "858677d0-655c-4e5c-8267-494124617a1f", "offset": 168305}');
INSERT INTO "messages" VALUES('question-1','hub','first-1','prompt','Question 2 from first-1: Tabs or spaces?

If it is yours to decide, run `ccs reply 2 "ANSWER"`; if it is the person''s, run `ccs inbox --hold 2`. After 15 minutes it goes to the person by itself.',194,1799079346.6682136,1799079347.4909477,'accepted','','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%0", "buffer": "ccs-2911bb844a9c4816", "pid": 548, "start": "142566", "cwd": "@ROOT@/home/u/.cc-hub", "session_id": "30c308ce-8db2-49cb-8b1a-d8720b0333bf", "offset": 167347}');
INSERT INTO "messages" VALUES('answer-2','first-1','hub','prompt','Answer to question 2, from hub: Spaces.

first-1 had asked: Tabs or spaces?',75,1799079348.1792295,1799079348.4915051,'accepted','','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%7", "buffer": "ccs-fd20f67407b8fc7f", "pid": 1034, "start": "144663", "cwd": "@ROOT@/home/u/first", "session_id": "8d65d73b-4931-49ff-8a2c-89f60e57a27c", "offset": 158372}');
INSERT INTO "messages" VALUES('news-3','hub','relay','prompt','Relay first: round 1 (first-1) has ended and passed the check. Review its handoff: @ROOT@/home/u/first/handoff
The relay does not wait for you. If it must not go on, run `ccs relay stop first`.',214,1799079350.532789,1799079351.1152482,'accepted','','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%0", "buffer": "ccs-9f62689ab95ec257", "pid": 548, "start": "142566", "cwd": "@ROOT@/home/u/.cc-hub", "session_id": "30c308ce-8db2-49cb-8b1a-d8720b0333bf", "offset": 176798}');
INSERT INTO "messages" VALUES('news-4','hub','relay','prompt','Relay first: round 2 (first-2) has ended and passed the check. It named no handoff file; its folder is @ROOT@/home/u/first
It says that the job is done.',173,1799079353.864724,1799079354.1287549,'accepted','','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%0", "buffer": "ccs-da81750c44092a0f", "pid": 548, "start": "142566", "cwd": "@ROOT@/home/u/.cc-hub", "session_id": "30c308ce-8db2-49cb-8b1a-d8720b0333bf", "offset": 182134}');
INSERT INTO "messages" VALUES('news-5','hub','relay','prompt','Relay first is done: first-2 says that the job is done.',55,1799079354.228794,1799079354.546358,'accepted','','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%0", "buffer": "ccs-58bedc862fbf0f5d", "pid": 548, "start": "142566", "cwd": "@ROOT@/home/u/.cc-hub", "session_id": "30c308ce-8db2-49cb-8b1a-d8720b0333bf", "offset": 184536}');
INSERT INTO "messages" VALUES('news-6','hub','relay','prompt','Relay second: round 1 (second-1) has ended and passed the check. Review its handoff: @ROOT@/home/u/second/handoff
The relay does not wait for you. If it must not go on, run `ccs relay stop second`.',218,1799079365.183363,1799079365.60472,'accepted','','{"socket": "@ROOT@/tmux/tmux-0/default", "pane": "%0", "buffer": "ccs-07daabf9f2353dc7", "pid": 548, "start": "142566", "cwd": "@ROOT@/home/u/.cc-hub", "session_id": "30c308ce-8db2-49cb-8b1a-d8720b0333bf", "offset": 191695}');
CREATE TABLE notes (
    slug TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    since REAL NOT NULL,
    conversation TEXT NOT NULL,
    read_size INTEGER NOT NULL,
    error TEXT NOT NULL,
    failure_id TEXT NOT NULL,
    failed_at REAL NOT NULL,
    failing_since REAL NOT NULL,
    resets_at REAL NOT NULL,
    login_stamp TEXT NOT NULL,
    logged_in_at REAL NOT NULL,
    nudged_for REAL NOT NULL,
    nudged_at REAL NOT NULL,
    mourned TEXT NOT NULL,
    revived TEXT NOT NULL,
    revived_at REAL NOT NULL,
    crashes INTEGER NOT NULL
);
INSERT INTO "notes" VALUES('hub','idle','',1799079400.342,'30c308ce-8db2-49cb-8b1a-d8720b0333bf',196581,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'','',0.0,0);
INSERT INTO "notes" VALUES('kept','idle','',1799079334.298207,'858677d0-655c-4e5c-8267-494124617a1f',182783,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'4c867babc4ac382a:hook','',0.0,0);
INSERT INTO "notes" VALUES('closed','stopped','closed (kill)',1799079337.8462868,'',0,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'8808300226b09db7:hook','',0.0,0);
INSERT INTO "notes" VALUES('fallen','stopped','died',1799079340.346148,'cade3b99-3da7-44f3-86e2-b570d3a390e7',0,'server_error','',1799079340.346148,0.0,0.0,'',0.0,0.0,0.0,'d288b279a187dc3c:801','',0.0,0);
INSERT INTO "notes" VALUES('shop','idle','',1799079341.229,'a50a2844-a15f-4010-8ce1-51ca7ec765b5',0,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'','',0.0,0);
INSERT INTO "notes" VALUES('shop--fix','idle','',1799079342.3,'0c3b8fe9-0dcd-4864-8db4-8c5bfc9133bd',0,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'','',0.0,0);
INSERT INTO "notes" VALUES('tmp-5568647a','idle','',1799079343.359,'519bf477-9a9a-4714-8ff7-686689a9d4ab',0,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'','',0.0,0);
INSERT INTO "notes" VALUES('first-1','stopped','closed (relay)',1799079349.7681649,'8d65d73b-4931-49ff-8a2c-89f60e57a27c',167620,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'53421c7d9735912c:hook','',0.0,0);
INSERT INTO "notes" VALUES('first-2','stopped','closed (relay)',1799079353.1962745,'77d882ad-e9b6-476c-8845-625a0af538ca',158570,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'c33b6e1c0c354266:hook','',0.0,0);
INSERT INTO "notes" VALUES('halted-1','stopped','closed (relay)',1799079359.368219,'57472379-9f79-47eb-8aef-8e2b457bc15a',93207,'server_error','73df6d00-a507-4885-b4f6-db4cc4f469e1',1799079357.291,1799079357.291,0.0,'',0.0,0.0,0.0,'671c9d380f8683ce:hook','',0.0,0);
INSERT INTO "notes" VALUES('second-1','stopped','closed (relay)',1799079364.431969,'0e918051-ecb4-4bb7-801b-65f035ded99e',157966,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'a4e32d0944095984:hook','',0.0,0);
INSERT INTO "notes" VALUES('second-2','working','',1799079366.102,'',0,'','',0.0,0.0,0.0,'',0.0,0.0,0.0,'','',0.0,0);
CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slug TEXT NOT NULL,
    relay TEXT NOT NULL,
    text TEXT NOT NULL,
    file TEXT NOT NULL,
    details TEXT NOT NULL,
    asked_at REAL NOT NULL,
    state TEXT NOT NULL,
    commander TEXT NOT NULL,
    why_held TEXT NOT NULL,
    answer TEXT NOT NULL,
    answered_by TEXT NOT NULL,
    answered_at REAL NOT NULL
);
INSERT INTO "questions" VALUES(1,'kept','','Drop the old table?','','',1799079334.0586972,'held','','not from a worker','','',0.0);
INSERT INTO "questions" VALUES(2,'first-1','325c547bfccb','Tabs or spaces?','','',1799079346.0472946,'answered','hub','','Spaces.','hub',1799079347.825977);
CREATE TABLE relays (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    options TEXT NOT NULL,
    labels TEXT NOT NULL,
    search_path TEXT NOT NULL,
    check_command TEXT NOT NULL,
    check_timeout REAL NOT NULL,
    commander TEXT NOT NULL,
    max_rounds INTEGER NOT NULL,
    until REAL NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    settled INTEGER NOT NULL
);
INSERT INTO "relays" VALUES('325c547bfccb','first','@ROOT@/home/u/first','{"model":"","permission_mode":"","claude_args":[],"note":"","allow":[],"ask":[],"deny":[],"keep_alive":false}','{}','@ROOT@/home/u/.local/bin:@ROOT@/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin','echo "$RELAY_ROUND" >> checked',1800.0,'hub',20,0.0,'done','first-2 says that the job is done',1799079344.2732728,1799079353.356153,1);
INSERT INTO "relays" VALUES('ce7d2eaddb04','halted','@ROOT@/home/u/halted','{"model":"","permission_mode":"","claude_args":[],"note":"","allow":[],"ask":[],"deny":[],"keep_alive":false}','{}','@ROOT@/home/u/.local/bin:@ROOT@/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin','echo "$RELAY_ROUND" >> checked',1800.0,'',20,0.0,'stopped','the person asked for it',1799079355.2837129,1799079358.6628106,1);
INSERT INTO "relays" VALUES('4a622af3316b','second','@ROOT@/home/u/second','{"model":"","permission_mode":"","claude_args":[],"note":"","allow":[],"ask":[],"deny":[],"keep_alive":false}','{}','@ROOT@/home/u/.local/bin:@ROOT@/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin','echo "$RELAY_ROUND" >> checked',1800.0,'hub',20,0.0,'running','',1799079360.5622635,0.0,0);
CREATE TABLE rounds (
    relay TEXT NOT NULL,
    number INTEGER NOT NULL,
    slug TEXT NOT NULL,
    kick TEXT NOT NULL,
    phase TEXT NOT NULL,
    session_id TEXT NOT NULL,
    launch TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    handed TEXT NOT NULL,
    handed_at REAL NOT NULL,
    next_kick TEXT NOT NULL,
    handoff TEXT NOT NULL,
    checks TEXT NOT NULL,
    passed INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    nudged INTEGER NOT NULL,
    retries INTEGER NOT NULL,
    retried_at REAL NOT NULL,
    starts INTEGER NOT NULL,
    tried_at REAL NOT NULL,
    problem TEXT NOT NULL,
    reopen INTEGER NOT NULL,
    PRIMARY KEY (relay, number)
);
INSERT INTO "rounds" VALUES('325c547bfccb',1,'first-1','first job 1.','over','8d65d73b-4931-49ff-8a2c-89f60e57a27c','53421c7d9735912c',1799079345.236,1799079349.426,'next',1799079348.9708025,'first job 2.','@ROOT@/home/u/first/handoff','[{"at":1799079349.6306355,"seconds":0.01692783699991196,"passed":true,"verdict":"exit status 0"}]',1,0,0,0,0.0,1,1799079344.273278,'',0);
INSERT INTO "rounds" VALUES('325c547bfccb',2,'first-2','first job 2.','over','77d882ad-e9b6-476c-8845-625a0af538ca','c33b6e1c0c354266',1799079351.443,1799079352.838,'done',1799079352.4051955,'','','[{"at":1799079353.022856,"seconds":0.007622338999908607,"passed":true,"verdict":"exit status 0"}]',1,0,0,0,0.0,1,1799079350.20178,'',0);
INSERT INTO "rounds" VALUES('ce7d2eaddb04',1,'halted-1','halted job 1.','working','57472379-9f79-47eb-8aef-8e2b457bc15a','671c9d380f8683ce',1799079356.968,0.0,'',0.0,'','','[]',0,0,0,0,0.0,1,1799079355.2837174,'',0);
INSERT INTO "rounds" VALUES('4a622af3316b',1,'second-1','second job 1.','over','0e918051-ecb4-4bb7-801b-65f035ded99e','a4e32d0944095984',1799079362.273,1799079363.934,'next',1799079363.3194222,'second job 2.','@ROOT@/home/u/second/handoff','[{"at":1799079364.1555378,"seconds":0.020679723000057493,"passed":true,"verdict":"exit status 0"}]',1,0,0,0,0.0,1,1799079360.56227,'',0);
INSERT INTO "rounds" VALUES('4a622af3316b',2,'second-2','second job 2.','working','e48de090-9381-452e-8273-600101464ded','4610c309e960046f',1799079366.039,0.0,'',0.0,'','','[]',0,0,0,0,0.0,1,1799079364.7452524,'',0);
CREATE TABLE sessions (
    slug TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    session_id TEXT NOT NULL,
    options TEXT NOT NULL,
    labels TEXT NOT NULL,
    named INTEGER NOT NULL,
    launch TEXT NOT NULL,
    pid INTEGER NOT NULL,
    epoch TEXT NOT NULL,
    prompted INTEGER NOT NULL,
    started_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    closed TEXT NOT NULL,
    outlived INTEGER NOT NULL,
    dismissed INTEGER NOT NULL
);
INSERT INTO "sessions" VALUES('hub','@ROOT@/home/u/.cc-hub','30c308ce-8db2-49cb-8b1a-d8720b0333bf','{}','{}',0,'e3b602288e356535',1647,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079399.827,1799079401.0353863,0.0,'',0,0);
INSERT INTO "sessions" VALUES('kept','@ROOT@/home/u/work','858677d0-655c-4e5c-8267-494124617a1f','{"permission_mode":"acceptEdits","claude_args":["--verbose"],"keep_alive":true}','{"kind":"kept"}',1,'5c891dbc354e1ece',670,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079331.5711074,1799079332.5533419,0.0,'',0,0);
INSERT INTO "sessions" VALUES('closed','@ROOT@/home/u/work','f51e5105-d0e1-4b71-8507-351a036d75eb','{}','{"kind":"closed"}',1,'8808300226b09db7',735,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079334.5526822,1799079337.1458337,1799079337.1458104,'kill',0,0);
INSERT INTO "sessions" VALUES('fallen','@ROOT@/home/u/work','cade3b99-3da7-44f3-86e2-b570d3a390e7','{}','{"kind":"fallen"}',1,'d288b279a187dc3c',801,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079338.0327036,1799079401.0351968,1799079340.0,'',1,0);
INSERT INTO "sessions" VALUES('shop','@ROOT@/home/u/shop','a50a2844-a15f-4010-8ce1-51ca7ec765b5','{}','{}',0,'c0ef5c6fb1bdea7a',870,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',0,1799079340.640803,1799079341.422118,0.0,'',0,0);
INSERT INTO "sessions" VALUES('shop--fix','@ROOT@/home/u/shop/.worktrees/fix','0c3b8fe9-0dcd-4864-8db4-8c5bfc9133bd','{}','{}',0,'8332c75e06d17ffb',948,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',0,1799079341.837313,1799079342.5233495,0.0,'',0,0);
INSERT INTO "sessions" VALUES('tmp-5568647a','@ROOT@/home/u/.cc-scratch/5568647a','519bf477-9a9a-4714-8ff7-686689a9d4ab','{}','{}',0,'737d590c1b4a4017',991,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',0,1799079342.819958,1799079343.5795505,0.0,'',0,0);
INSERT INTO "sessions" VALUES('first-1','@ROOT@/home/u/first','8d65d73b-4931-49ff-8a2c-89f60e57a27c','{"note":"You are the worker of round 1 of the ccs relay \"first\" (relay id 325c547bfccb). The job is done in rounds, each by a fresh session that knows only its first prompt and the files. Nobody is watching. You may run the three commands below without a permission prompt, each as a command of its own. Files that you name must be inside @ROOT@/home/u/first.\n\n- When this round''s work is finished, write a handoff note, and the prompt that starts the next round (the kick) in a file of its own. Copy the kick into the handoff note, to the letter. Then run `ccs relay next --kick FILE --handoff FILE` and end your turn. ccs then runs a check, and sends you its output if it fails. ccs closes this session and starts the next.\n- When the whole job is finished, run `ccs relay done` instead, and end your turn.\n- For a decision that is not yours, run `ccs ask \"QUESTION\" [--file DETAILS]`. Add --human for a change of direction, an irreversible act, or what only a person''s eyes can check. It returns at once, and the answer comes as a later message. Go on with whatever does not depend on it; if nothing is left, end your turn. Name open questions in your handoff note, since an answer that comes late goes to the next round. If one reaches you after you have handed on, add it to the handoff note.\n\nAskUserQuestion is not available. Do not run `ccs kill --self`.","allow":["Bash(ccs relay next:*)","Bash(ccs relay done:*)","Bash(ccs ask:*)"],"deny":["AskUserQuestion","EnterPlanMode","Bash(ccs kill --self:*)"]}','{"relay":"first"}',1,'53421c7d9735912c',1034,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079344.488944,1799079349.7681856,1799079349.7681649,'relay',0,0);
INSERT INTO "sessions" VALUES('first-2','@ROOT@/home/u/first','77d882ad-e9b6-476c-8845-625a0af538ca','{"note":"You are the worker of round 2 of the ccs relay \"first\" (relay id 325c547bfccb). The job is done in rounds, each by a fresh session that knows only its first prompt and the files. Nobody is watching. You may run the three commands below without a permission prompt, each as a command of its own. Files that you name must be inside @ROOT@/home/u/first.\n\n- When this round''s work is finished, write a handoff note, and the prompt that starts the next round (the kick) in a file of its own. Copy the kick into the handoff note, to the letter. Then run `ccs relay next --kick FILE --handoff FILE` and end your turn. ccs then runs a check, and sends you its output if it fails. ccs closes this session and starts the next.\n- When the whole job is finished, run `ccs relay done` instead, and end your turn.\n- For a decision that is not yours, run `ccs ask \"QUESTION\" [--file DETAILS]`. Add --human for a change of direction, an irreversible act, or what only a person''s eyes can check. It returns at once, and the answer comes as a later message. Go on with whatever does not depend on it; if nothing is left, end your turn. Name open questions in your handoff note, since an answer that comes late goes to the next round. If one reaches you after you have handed on, add it to the handoff note.\n\nAskUserQuestion is not available. Do not run `ccs kill --self`.","allow":["Bash(ccs relay next:*)","Bash(ccs relay done:*)","Bash(ccs ask:*)"],"deny":["AskUserQuestion","EnterPlanMode","Bash(ccs kill --self:*)"]}','{"relay":"first"}',1,'c33b6e1c0c354266',1179,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079350.2637577,1799079353.1103704,1799079353.110348,'relay',0,0);
INSERT INTO "sessions" VALUES('halted-1','@ROOT@/home/u/halted','57472379-9f79-47eb-8aef-8e2b457bc15a','{"note":"You are the worker of round 1 of the ccs relay \"halted\" (relay id ce7d2eaddb04). The job is done in rounds, each by a fresh session that knows only its first prompt and the files. Nobody is watching. You may run the three commands below without a permission prompt, each as a command of its own. Files that you name must be inside @ROOT@/home/u/halted.\n\n- When this round''s work is finished, write a handoff note, and the prompt that starts the next round (the kick) in a file of its own. Copy the kick into the handoff note, to the letter. Then run `ccs relay next --kick FILE --handoff FILE` and end your turn. ccs then runs a check, and sends you its output if it fails. ccs closes this session and starts the next.\n- When the whole job is finished, run `ccs relay done` instead, and end your turn.\n- For a decision that is not yours, run `ccs ask \"QUESTION\" [--file DETAILS]`. Add --human for a change of direction, an irreversible act, or what only a person''s eyes can check. It returns at once, and the answer comes as a later message. Go on with whatever does not depend on it; if nothing is left, end your turn. Name open questions in your handoff note, since an answer that comes late goes to the next round. If one reaches you after you have handed on, add it to the handoff note.\n\nAskUserQuestion is not available. Do not run `ccs kill --self`.","allow":["Bash(ccs relay next:*)","Bash(ccs relay done:*)","Bash(ccs ask:*)"],"deny":["AskUserQuestion","EnterPlanMode","Bash(ccs kill --self:*)"]}','{"relay":"halted"}',1,'671c9d380f8683ce',1330,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079355.5977538,1799079359.2462852,1799079359.2462573,'relay',0,0);
INSERT INTO "sessions" VALUES('second-1','@ROOT@/home/u/second','0e918051-ecb4-4bb7-801b-65f035ded99e','{"note":"You are the worker of round 1 of the ccs relay \"second\" (relay id 4a622af3316b). The job is done in rounds, each by a fresh session that knows only its first prompt and the files. Nobody is watching. You may run the three commands below without a permission prompt, each as a command of its own. Files that you name must be inside @ROOT@/home/u/second.\n\n- When this round''s work is finished, write a handoff note, and the prompt that starts the next round (the kick) in a file of its own. Copy the kick into the handoff note, to the letter. Then run `ccs relay next --kick FILE --handoff FILE` and end your turn. ccs then runs a check, and sends you its output if it fails. ccs closes this session and starts the next.\n- When the whole job is finished, run `ccs relay done` instead, and end your turn.\n- For a decision that is not yours, run `ccs ask \"QUESTION\" [--file DETAILS]`. Add --human for a change of direction, an irreversible act, or what only a person''s eyes can check. It returns at once, and the answer comes as a later message. Go on with whatever does not depend on it; if nothing is left, end your turn. Name open questions in your handoff note, since an answer that comes late goes to the next round. If one reaches you after you have handed on, add it to the handoff note.\n\nAskUserQuestion is not available. Do not run `ccs kill --self`.","allow":["Bash(ccs relay next:*)","Bash(ccs relay done:*)","Bash(ccs ask:*)"],"deny":["AskUserQuestion","EnterPlanMode","Bash(ccs kill --self:*)"]}','{"relay":"second"}',1,'a4e32d0944095984',1420,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079360.889086,1799079364.3010695,1799079364.3010502,'relay',0,0);
INSERT INTO "sessions" VALUES('second-2','@ROOT@/home/u/second','e48de090-9381-452e-8273-600101464ded','{"note":"You are the worker of round 2 of the ccs relay \"second\" (relay id 4a622af3316b). The job is done in rounds, each by a fresh session that knows only its first prompt and the files. Nobody is watching. You may run the three commands below without a permission prompt, each as a command of its own. Files that you name must be inside @ROOT@/home/u/second.\n\n- When this round''s work is finished, write a handoff note, and the prompt that starts the next round (the kick) in a file of its own. Copy the kick into the handoff note, to the letter. Then run `ccs relay next --kick FILE --handoff FILE` and end your turn. ccs then runs a check, and sends you its output if it fails. ccs closes this session and starts the next.\n- When the whole job is finished, run `ccs relay done` instead, and end your turn.\n- For a decision that is not yours, run `ccs ask \"QUESTION\" [--file DETAILS]`. Add --human for a change of direction, an irreversible act, or what only a person''s eyes can check. It returns at once, and the answer comes as a later message. Go on with whatever does not depend on it; if nothing is left, end your turn. Name open questions in your handoff note, since an answer that comes late goes to the next round. If one reaches you after you have handed on, add it to the handoff note.\n\nAskUserQuestion is not available. Do not run `ccs kill --self`.","allow":["Bash(ccs relay next:*)","Bash(ccs relay done:*)","Bash(ccs ask:*)"],"deny":["AskUserQuestion","EnterPlanMode","Bash(ccs kill --self:*)"]}','{"relay":"second"}',1,'4610c309e960046f',1501,'1fef5267-ad36-42b3-874f-0a9a8ecef24a-138520/545/1799079323',1,1799079364.8138504,1799079366.1266906,0.0,'',0,0);
CREATE TABLE unattended (
    holder TEXT NOT NULL,
    slug TEXT NOT NULL,
    PRIMARY KEY (holder, slug)
);
INSERT INTO "unattended" VALUES('relay-second','second-2');
INSERT INTO "unattended" VALUES('relay-second','hub');
CREATE INDEX sessions_by_path ON sessions (path);
CREATE INDEX events_by_time ON events (ts);
CREATE INDEX events_by_slug ON events (slug, id);
CREATE INDEX messages_by_time ON messages (sent_at);
CREATE INDEX messages_by_change ON messages (changed_at);
CREATE INDEX messages_by_slug ON messages (slug, sent_at);
CREATE INDEX alerts_open ON alerts (id) WHERE lasting OR pending;
CREATE INDEX events_that_alert ON events (event, id)
    WHERE event IN ('updated', 'update-failed', 'restore-on-boot-failed');
CREATE INDEX questions_with_commander ON questions (id) WHERE state = 'commander';
CREATE INDEX letters_pending ON letters (id) WHERE state = 'pending';
CREATE VIEW relay_work AS
    SELECT id AS relay FROM relays WHERE NOT settled
    UNION ALL SELECT '' FROM questions WHERE state = 'commander'
    UNION ALL SELECT '' FROM letters WHERE state = 'pending' AND relay = '';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',121);
INSERT INTO "sqlite_sequence" VALUES('questions',2);
INSERT INTO "sqlite_sequence" VALUES('letters',6);
COMMIT;
PRAGMA user_version = 4;
