-- With Python, Mahalanobis gets its eigenvectors.
CREATE OR REPLACE MACRO _knn_whitening(covariance, radii) AS _knn_whitening_matrix(covariance, radii);
