//! The figures that the last check measured on a table's profiles.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use super::record::Record;
use crate::distances::Distances;
use crate::profiles::{Figure, RememberedFigures, Shift};

const FIGURES: Envelope = Envelope::binary("profile figures", 1);

impl Record for RememberedFigures {
    fn encode(&self) -> Bytes {
        let answers = self.answers.iter().map(|(key, figure)| (*key, (*figure).into())).collect();
        FIGURES.seal(&FiguresV1 { stamps: self.stamps.clone(), answers })
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        let FiguresV1 { stamps, answers } = FIGURES.read(stored)?;
        Ok(Self { stamps, answers: answers.into_iter().map(|(key, figure)| (key, figure.into())).collect() })
    }
}

#[derive(Serialize, Deserialize)]
struct FiguresV1 {
    stamps: Vec<(i64, u64)>,
    answers: Vec<(u64, FigureV1)>,
}

#[derive(Serialize, Deserialize)]
enum FigureV1 {
    Absent,
    Number(f64),
    Shift {
        periods: usize,
        values: [u64; 2],
        /// PSI, Jensen-Shannon and Hellinger.
        distances: Option<[f64; 3]>,
        bins: usize,
        medians: Option<[f64; 2]>,
    },
}

impl From<Figure> for FigureV1 {
    fn from(figure: Figure) -> Self {
        match figure {
            Figure::Absent => Self::Absent,
            Figure::Number(number) => Self::Number(number),
            Figure::Shift(Shift { periods, values, distances, bins, medians }) => {
                let distances =
                    distances.map(|Distances { psi, jensen_shannon, hellinger }| [psi, jensen_shannon, hellinger]);
                Self::Shift { periods, values, distances, bins, medians }
            }
        }
    }
}

impl From<FigureV1> for Figure {
    fn from(stored: FigureV1) -> Self {
        match stored {
            FigureV1::Absent => Self::Absent,
            FigureV1::Number(number) => Self::Number(number),
            FigureV1::Shift { periods, values, distances, bins, medians } => {
                let distances =
                    distances.map(|[psi, jensen_shannon, hellinger]| Distances { psi, jensen_shannon, hellinger });
                Self::Shift(Shift { periods, values, distances, bins, medians })
            }
        }
    }
}
