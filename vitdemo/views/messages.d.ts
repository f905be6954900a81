// Written by `make views`, from the Python sources. Do not edit.

/** vitdemo.explanations.ablation.AblationPoint */
export interface AblationPoint {
  count: number;
  ranked: number;
  random: number;
}

/** vitdemo.views.anatomy.Anatomy */
export interface Anatomy {
  model: string;
  framing: Framing;
  layout: TokenLayout;
  has_cls: boolean;
  channels: number;
  width: number;
  depth: number;
  heads: number;
  classes: number;
  top: Array<Prediction>;
  unfamiliar: boolean;
  position_similarity: Float32Array[] | null;
  filters: Array<HTMLImageElement>;
}

/** vitdemo.views.robustness.Answer */
export interface Answer {
  since: number;
  label: string;
  right: number;
}

/** vitdemo.views.robustness.AttackedModel */
export interface AttackedModel {
  name: string;
  title: string;
  zero_shot: boolean;
  problem: string | null;
}

/** vitdemo.views.audit.Audit */
export interface Audit {
  html: string;
  csv: string;
}

/** vitdemo.views.audit.AuditChoice */
export interface AuditChoice {
  requested: boolean;
}

/** vitdemo.views.beams.Beams */
export interface Beams {
  model: string;
  photo: HTMLImageElement;
  width: number;
  penalty: number;
  steps: Array<Array<Node>>;
  captions: Array<Caption>;
  forced: number;
  rule: string;
  stop: "beaten" | "limit" | "exhausted" | null;
}

/** vitdemo.views.captioners.BestCaption */
export interface BestCaption {
  model: string;
  width: number;
  text: string;
  score: number;
  finished: boolean;
  matches: Matches | null;
}

/** vitdemo.explanations.block.BlockSum */
export interface BlockSum {
  before: Float32Array;
  from_attention: Float32Array;
  from_mlp: Float32Array;
  after: Float32Array;
}

/** vitdemo.captioning.tree.Caption */
export interface Caption {
  text: string;
  score: number;
  finished: boolean;
  step: number;
  place: number;
  tokens: Array<number>;
  words: Array<Word>;
  noun: number;
}

/** vitdemo.views.caption_comparison.CaptionComparison */
export interface CaptionComparison {
  models: [string, string];
  count: number;
  verdict: string;
  bleu_4: PairedScore;
  cider: PairedScore;
  pictured: Array<PicturedCaptions>;
  histories: Array<Array<Record<string, number>>>;
  warnings: Array<string>;
}

/** vitdemo.captioning.metrics.CaptionScores */
export interface CaptionScores {
  count: number;
  bleu_1: number;
  bleu_2: number;
  bleu_3: number;
  bleu_4: number;
  rouge_l: number;
  cider: number | null;
}

/** vitdemo.views.caption_study.CaptionStudy */
export interface CaptionStudy {
  rows: Array<StudyRow>;
}

/** vitdemo.views.captioners.Captioners */
export interface Captioners {
  captions: Array<BestCaption>;
}

/** vitdemo.views.captioners.CaptionersChoice */
export interface CaptionersChoice {
  requested: boolean;
}

/** vitdemo.evaluation.comparison.ClassChange */
export interface ClassChange {
  label: string;
  count: number;
  accuracy: [number, number];
}

/** vitdemo.views.class_maps.ClassMaps */
export interface ClassMaps {
  model: string;
  framing: Framing;
  label: string | null;
  predicted: boolean;
  maps: Array<Map>;
  sinks: Array<number>;
  unfamiliar: boolean;
}

/** vitdemo.evaluation.metrics.ClassScores */
export interface ClassScores {
  index: number;
  label: string;
  count: number;
  precision: number;
  recall: number;
  f1: number;
}

/** vitdemo.views.closeup.Closeup */
export interface Closeup {
  subject: CloseupChoice;
  photo: string;
  model: string;
  defence: string | null;
  attack: string;
  stops: Stops;
  label: string;
  targeted: boolean;
  breaks_at: number | null;
  fooled: Array<boolean>;
  clean: HTMLImageElement;
  view: HTMLImageElement;
  perturbations: Array<Perturbation>;
  frames: Array<Frame | null>;
  file: Download | null;
  file_sought: boolean;
}

/** vitdemo.views.closeup.CloseupChoice */
export interface CloseupChoice {
  model: string | null;
  attack: string;
  defended: boolean;
  tile: string | null;
  key: string | null;
}

/** vitdemo.views.compare.Compare */
export interface Compare {
  sides: Array<Side>;
}

/** vitdemo.views.comparison.Comparison */
export interface Comparison {
  models: [string, string];
  verdict: string;
  classes: Array<ClassChange>;
  pictured: Array<Pictured>;
  stops: Stops;
  curves: Array<Array<CurvePoint> | null>;
  attacked: number;
  histories: Array<Array<Record<string, number>>>;
  warnings: Array<string>;
}

/** vitdemo.views.robustness.CurveChoice */
export interface CurveChoice {
  attack: string;
  defended: boolean;
}

/** vitdemo.evaluation.robustness.CurvePoint */
export interface CurvePoint {
  epsilon: number;
  accuracy: number;
  low: number;
  high: number;
}

/** vitdemo.explanations.faithfulness.Curves */
export interface Curves {
  deletion: Array<number>;
  insertion: Array<number>;
}

/** vitdemo.views.designs.DesignCurves */
export interface DesignCurves {
  title: string;
  about: string;
  colour: number;
  run: DesignRun;
}

/** vitdemo.training.designs.DesignRun */
export interface DesignRun {
  name: string;
  parameters: number;
  train_loss: Array<number>;
  val_loss: Array<number>;
  val_accuracy: Array<number>;
  test: Share;
}

/** vitdemo.views.designs.Designs */
export interface Designs {
  width: number;
  depth: number;
  curves: Array<DesignCurves>;
}

/** vitdemo.views.dictation.Dictation */
export interface Dictation {
  model: string;
  sentence: string;
  words: Array<string>;
  epsilon: number;
  clean: HTMLImageElement;
  attacked: HTMLImageElement;
  away: boolean;
  query: number | null;
  step: number;
  probabilities: Array<number>;
  said: Array<Said>;
  searched: Searched | null;
  succeeded: boolean | null;
}

/** vitdemo.views.dictation.DictationChoice */
export interface DictationChoice {
  query: number | null;
}

/** vitdemo.evaluation.comparison.Differing */
export interface Differing {
  file: string;
  label: string;
  predicted: [string, string];
  right: number;
}

/** vitdemo.views.closeup.Download */
export interface Download {
  png: string;
  epsilon: number;
  label: string;
  survives_jpeg: boolean;
}

/** vitdemo.views.compare.Epoch */
export interface Epoch {
  epoch: number;
  train_loss: number;
  val_loss: number;
  val_accuracy: number;
}

/** vitdemo.views.evaluation.Evaluation */
export interface Evaluation {
  model: string;
  scores: Scores;
  warnings: Array<string>;
}

/** vitdemo.views.experiment.Experiment */
export interface Experiment {
  model: string;
  subject: string;
  framing: Framing;
  grid: [number, number];
  altered: HTMLImageElement;
  before: Array<Prediction>;
  after: Array<Prediction>;
  first_after: number;
  unfamiliar: boolean;
  tokens: number;
  dropped: Array<number>;
  shuffled: boolean;
  positions: boolean;
}

/** vitdemo.views.experiment.ExperimentChoice */
export interface ExperimentChoice {
  dropped: Array<number>;
  shuffled: boolean;
  positions: boolean;
  subject: string | null;
}

/** vitdemo.views.features.Features */
export interface Features {
  model: string;
  subject: string;
  width: number;
  colours: Float32Array[][];
  explained: Float32Array;
  patch: number;
  here: Similarity;
  there: Similarity;
}

/** vitdemo.views.fooled.Fooled */
export interface Fooled {
  clean: HTMLImageElement;
  attacked: HTMLImageElement;
  original: string;
  answer: string;
  succeeded: boolean;
  summary: string;
  before: Array<Prediction>;
  after: Array<Prediction>;
}

/** vitdemo.attacks.closeup.Frame */
export interface Frame {
  scale: number;
  distance: number;
  answer: string;
  top: Array<Prediction>;
  attention: Float32Array[] | null;
}

/** vitdemo.models.preprocess.Framing */
export interface Framing {
  frame: HTMLImageElement;
  box: [number, number, number, number];
  stretch: number;
}

/** vitdemo.views.heads.Heads */
export interface Heads {
  model: string;
  subject: string;
  framing: Framing;
  layout: TokenLayout;
  sinks: Sinks;
  query: number | null;
  opening: [number, number];
  maps: Float32Array[][][];
  distance: Float32Array[];
}

/** vitdemo.views.heads.HeadsChoice */
export interface HeadsChoice {
  subject: string;
  query: number | null;
}

/** vitdemo.views.compare.HeldOutScores */
export interface HeldOutScores {
  accuracy: number;
  low: number;
  high: number;
  macro_f1: number;
  loss: number;
}

/** vitdemo.views.hijack.Hijack */
export interface Hijack {
  model: string;
  photo: HTMLImageElement;
  grid: [number, number];
  query: number;
  original: string;
  target: string | null;
  frames: Array<HijackFrame>;
  stride: number;
  steps: number | null;
  png: string | null;
}

/** vitdemo.views.hijack.HijackChoice */
export interface HijackChoice {
  query: number | null;
}

/** vitdemo.views.hijack.HijackFrame */
export interface HijackFrame {
  step: number;
  patch: HTMLImageElement;
  answer: string;
  fooled: boolean;
  top: Array<Prediction>;
  followed: number;
  attention: Float32Array[] | null;
}

/** vitdemo.views.inside_head.InsideHead */
export interface InsideHead {
  model: string;
  choice: InsideHeadChoice;
  framing: Framing;
  layout: TokenLayout;
  sinks: Sinks;
  layer: number;
  head: number;
  heads: number;
  token: number;
  query: Float32Array;
  keys: Float32Array[];
  values: Float32Array[];
  scale: number;
  bias: Float32Array | null;
  block: BlockSum | null;
}

/** vitdemo.views.inside_head.InsideHeadChoice */
export interface InsideHeadChoice {
  subject: string;
  query: number | null;
  layer: number;
  head: number;
}

/** vitdemo.views.learning.Learner */
export interface Learner {
  title: string;
  colour: number;
  losses: Float32Array;
  position_similarity: Float32Array[] | null;
  accuracy: Share | null;
  model: string | null;
  checkpoint: string | null;
}

/** vitdemo.views.learning.Learning */
export interface Learning {
  set_name: string;
  image_count: number;
  class_count: number;
  batch_size: number;
  planned_steps: number;
  learners: Array<Learner>;
}

/** vitdemo.views.learning.LearningChoice */
export interface LearningChoice {
  requested: boolean;
}

/** vitdemo.explanations.photo.Map */
export interface Map {
  title: string;
  by_class: boolean;
  expected_seconds: number;
  values: Float32Array[] | null;
  done: number;
  completeness_error: number | null;
  scores: MapScores | null;
  random_scores: MapScores | null;
}

/** vitdemo.explanations.photo.MapScores */
export interface MapScores {
  curves: Curves;
  deletion_auc: number;
  insertion_auc: number;
  wins: [boolean, boolean];
}

/** vitdemo.captioning.metrics.Matches */
export interface Matches {
  words: Array<[string, number]>;
  scores: CaptionScores;
}

/** vitdemo.views.new_head.NewHead */
export interface NewHead {
  model: string;
  trunk: string;
  set_name: string;
  image_count: number;
  accuracy: Share;
  cross_validated: boolean;
  checkpoint: string;
}

/** vitdemo.views.new_head.NewHeadChoice */
export interface NewHeadChoice {
  requested: boolean;
  adapts: boolean;
}

/** vitdemo.captioning.tree.Node */
export interface Node {
  word: string;
  parent: number | null;
  probability: number;
  log_probability: number;
  fate: "kept" | "pruned" | "finished" | "cut";
  forced: boolean;
}

/** vitdemo.views.audit.OpenMistake */
export interface OpenMistake {
  file: string;
}

/** vitdemo.evaluation.caption_comparison.PairedScore */
export interface PairedScore {
  first: number;
  second: number;
  difference: number;
  low: number;
  high: number;
}

/** vitdemo.views.closeup.Perturbation */
export interface Perturbation {
  image: HTMLImageElement;
  peak: number;
}

/** vitdemo.views.comparison.Pictured */
export interface Pictured {
  image: Differing;
  pictures: Array<HTMLImageElement>;
}

/** vitdemo.views.caption_comparison.PicturedCaptions */
export interface PicturedCaptions {
  image: TwoCaptions;
  thumbnail: HTMLImageElement;
}

/** vitdemo.views.predictions.PredictedImage */
export interface PredictedImage {
  file: string | null;
  thumbnail: HTMLImageElement;
  top: Array<Prediction>;
  unfamiliar: boolean | null;
}

/** vitdemo.models.predictions.Prediction */
export interface Prediction {
  index: number;
  label: string;
  probability: number;
  logit: number;
}

/** vitdemo.views.predictions.Predictions */
export interface Predictions {
  model: string;
  images: Array<PredictedImage>;
}

/** vitdemo.views.registers.Received */
export interface Received {
  model: string;
  framing: Framing;
  sinks: Sinks;
  registers: number;
  maps: Float32Array[][];
  on_registers: Float32Array;
}

/** vitdemo.views.registers.Registers */
export interface Registers {
  models: Array<Received>;
}

/** vitdemo.views.robustness.Robustness */
export interface Robustness {
  stops: Stops;
  models: Array<AttackedModel>;
  first_curve: CurveChoice;
  defence: string | null;
  thumbnails: Record<string, HTMLImageElement>;
  series: Array<Series>;
  caveat: string;
}

/** vitdemo.views.rollout.Rollout */
export interface Rollout {
  model: string;
  framing: Framing;
  layout: TokenLayout;
  sinks: Sinks;
  discard: number;
  first: number;
  forms: Array<RolloutForm>;
  lens: Array<Array<Prediction>>;
  unfamiliar: boolean;
}

/** vitdemo.views.rollout.RolloutForm */
export interface RolloutForm {
  without_sinks: boolean;
  strong_links: boolean;
  maps: Array<Float32Array[][]>;
}

/** vitdemo.views.dictation.Said */
export interface Said {
  step: number;
  text: string;
}

/** vitdemo.evaluation.metrics.Scores */
export interface Scores {
  count: number;
  accuracy: number;
  low: number;
  high: number;
  loss: number;
  macro_f1: number;
  per_class: Array<ClassScores>;
  confusion: Array<Array<number>>;
}

/** vitdemo.views.dictation.Searched */
export interface Searched {
  step: number;
  steps: Array<Array<Node>>;
  best: [number, number];
}

/** vitdemo.views.robustness.Series */
export interface Series {
  model: string;
  attack: string;
  defended: boolean;
  attack_title: string;
  key: string;
  stops: Stops;
  resolution: string;
  count: number;
  planned: number;
  random: boolean;
  curve: Array<CurvePoint>;
  unaware: Array<CurvePoint> | null;
  tiles: Array<Tile>;
  gradients: number;
  seconds: number;
  cached: boolean;
  checks: Array<string>;
  notices: Array<string>;
}

/** vitdemo.evaluation.metrics.Share */
export interface Share {
  count: number;
  accuracy: number;
  low: number;
  high: number;
}

/** vitdemo.views.compare.Side */
export interface Side {
  model: string;
  framing: Framing;
  top: Array<Prediction>;
  unfamiliar: boolean;
  map: Map;
  sinks: Array<number>;
  parameters: number;
  size: [number, number];
  classes: number;
  base: string | null;
  scores: HeldOutScores | null;
  history: Array<Epoch>;
}

/** vitdemo.views.features.Similarity */
export interface Similarity {
  framing: Framing;
  sinks: Sinks;
  maps: Float32Array[][];
}

/** vitdemo.explanations.sinks.Sinks */
export interface Sinks {
  patches: Array<number>;
  layer: number;
  share: number;
  length: number;
}

/** vitdemo.views.epsilon.Stops */
export interface Stops {
  epsilons: Array<number>;
  norm: string;
  suffix: string;
  unit_name: string;
}

/** vitdemo.captioning.study.StudyRow */
export interface StudyRow {
  name: string;
  encoder: string;
  decoder: string;
  bleu_1: number;
  bleu_2: number;
  bleu_3: number;
  bleu_4: number;
  bleu_4_low: number;
  bleu_4_high: number;
  cider: number;
  cider_coco: number;
  repeated_subjects: number;
  unfinished: number;
  encoder_gflops: number;
}

/** vitdemo.views.switches.Switches */
export interface Switches {
  model: string;
  subject: string;
  framing: Framing;
  unfamiliar: boolean;
  target: number;
  label: string;
  effects: Float32Array[];
  before: number;
  curve: Array<AblationPoint>;
  off: Array<[number, number]>;
  after: number;
  top: Array<Prediction>;
  rollout: Float32Array[];
  sinks: Sinks;
}

/** vitdemo.views.switches.SwitchesChoice */
export interface SwitchesChoice {
  subject: string;
  off: Array<[number, number]>;
}

/** vitdemo.views.robustness.Tile */
export interface Tile {
  name: string;
  label: string;
  answers: Array<Answer>;
}

/** vitdemo.models.base.TokenLayout */
export interface TokenLayout {
  grid: [number, number];
  prefix: number;
  pooling: "token" | "mean" | "token and mean" | "attention";
  read_tokens: number;
  registers: number;
}

/** vitdemo.views.transfer.Transfer */
export interface Transfer {
  models: Array<string>;
  attack: string;
  defence: string | null;
  stops: Stops;
  count: number;
  curves: Array<Array<Array<CurvePoint>>>;
}

/** vitdemo.views.transfer.TransferChoice */
export interface TransferChoice {
  curve: CurveChoice | null;
  epsilon: number | null;
}

/** vitdemo.evaluation.caption_comparison.TwoCaptions */
export interface TwoCaptions {
  file: string;
  captions: [string, string];
  cider: [number, number];
  reference: string;
}

/** vitdemo.views.wire.Update */
export interface Update {
  status: "working" | "done" | "stopped" | "error";
  message: unknown;
  text: string;
  done: number | null;
  notices: Array<string>;
  cached: boolean;
}

/** vitdemo.views.new_head.UseModel */
export interface UseModel {
  model: string;
}

/** vitdemo.captioning.tree.Word */
export interface Word {
  text: string;
  step: number;
  length: number;
  alternatives: Array<[string, number]>;
  map: Float32Array[] | null;
}

/** vitdemo.views.zero_shot.Writing */
export interface Writing {
  word: string;
  before: Array<Prediction>;
}

/** vitdemo.views.zero_shot.ZeroShot */
export interface ZeroShot {
  model: string;
  framing: Framing;
  top: Array<Prediction>;
  maps: Array<Map>;
  independent: boolean;
  read_out: boolean;
  writing: Writing | null;
}
